package jobspec

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/internal/yamlfile"
	"github.com/heporcloud/hepor/protocol"
)

// Flags adds flags that override a job's file. The unit "bool" makes a flag's value optional.
type Flags struct {
	cmd    *cobra.Command
	source *Source
}

// Flags returns what adds job flags to cmd, for a command that offers only some of them.
func (s *Source) Flags(cmd *cobra.Command) Flags { return Flags{cmd, s} }

// Override adds a change that is made to the job's file after those of the flags.
func (s *Source) Override(change func(*protocol.JobFile) error) {
	s.overrides = append(s.overrides, change)
}

func (j Flags) add(name, unit, help string, override func(*protocol.JobFile, string) error) {
	cli.DeferredFlag(j.cmd, name, unit, help, &j.source.overrides, override)
}

// Key adds the flag for the job file's key of that name, with - for _. The unit "list" takes values with commas.
func (j Flags) Key(name, unit, help string) {
	j.add(name, unit, help, func(f *protocol.JobFile, text string) error {
		if unit == "list" {
			text = "[" + text + "]"
		}
		return errors.Unwrap(yamlfile.Set(f, name, text)) // the flag's own error names the key
	})
}
