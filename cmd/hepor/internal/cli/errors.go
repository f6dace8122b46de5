package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

// ExitCode is an error that ends the program with this code and prints nothing more.
type ExitCode int

func (c ExitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// UsageError adds the command's usage line to an error.
func UsageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\n\"%s --help\" says more", err, cmd.UseLine(), cmd.CommandPath())
}
