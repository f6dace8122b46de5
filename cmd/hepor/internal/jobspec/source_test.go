package jobspec

import (
	"testing"

	"github.com/spf13/cobra"
)

func TestOnlyAProcessInheritsTheFolderAndEnvironment(t *testing.T) {
	t.Setenv("HEPOR_CONFIG", t.TempDir()+"/none.yaml")
	for platforms, inherits := range map[string]bool{"process": true, "container": false, "process,container": false} {
		cmd := &cobra.Command{}
		source, args := NewSource(cmd), []string{"--platform", platforms, "--", "id"}
		if !inherits {
			args = append([]string{"--image", "debian"}, args...)
		}
		if err := cmd.ParseFlags(args); err != nil {
			t.Fatal(err)
		}
		spec, err := source.ReadForSubmit(cmd, cmd.Flags().Args())
		if err != nil || (spec.Workdir != "") != inherits || (len(spec.Env) > 0) != inherits {
			t.Errorf("%s: got the folder %q and %d variables, %v", platforms, spec.Workdir, len(spec.Env), err)
		}
	}
}
