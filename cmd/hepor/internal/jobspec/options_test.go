package jobspec

import (
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

func TestEveryOptionHasAKeyAndAFlagWithHelp(t *testing.T) {
	cmd := &cobra.Command{}
	NewSource(cmd)
	for field := range reflect.TypeFor[protocol.Queueing]().Fields() {
		key := optionKey(field)
		if err := yamlfile.Set(&protocol.JobFile{}, key, ""); err != nil {
			t.Errorf("%s needs a yaml tag: %v", field.Name, err)
		}
		flag := cmd.Flag(strings.ReplaceAll(key, "_", "-"))
		if flag == nil || flag.Usage == "" || flag.Value.Type() == "" {
			t.Errorf("%s needs the tags flag and help", field.Name)
		}
	}
}

func TestOptionsGoFromFlagsToRows(t *testing.T) {
	cmd := &cobra.Command{}
	source := NewSource(cmd)
	const line = "--gpu-type a100 --constraint !old&ib --partition a,b --hold --warning USR1 -- id"
	if err := cmd.ParseFlags(strings.Fields(line)); err != nil {
		t.Fatal(err)
	}
	spec, err := source.Read(cmd, cmd.Flags().Args())
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	out := console.NewTable(&got)
	showOptions(out, &spec)
	const want = `hold:        true
constraint:  !old&ib
partition:   a,b
gpus:        1
gpu_type:    a100
warning:     USR1, 1m before the time limit
`
	if err := out.Flush(); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s", err, got.String())
	}
}
