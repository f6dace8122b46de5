package slurm

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/version"
)

func newSlurmCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "slurm",
		Short: "Slurm's commands: sbatch, srun, squeue, scancel and scontrol",
		Long: "Called by one of these names, this program acts as that command. A Slurm script's job finds them\n" +
			`without more ado; "hepor slurm install" makes the links for your own shell.`,
		Example: "  hepor slurm install ~/.local/bin\n  hepor slurm sbatch train.sh",
	}
	cmd.AddCommand(newSbatchCommand(), newSrunCommand(), newSqueueCommand(), newScancelCommand(), newScontrolCommand(),
		newSlurmInstallCommand())
	return cmd
}

// slurmCommand sets up a command that parses its own options, and prints errors in Slurm's format.
func slurmCommand(cmd *cobra.Command, run func(*cobra.Command, []string) error) *cobra.Command {
	cmd.DisableFlagParsing, cmd.DisableFlagsInUseLine = true, true
	cmd.Flags().Bool("help", false, "show this help") // Without a letter, for squeue's -h means something else.
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if _, silent := errors.AsType[cli.ExitCode](err); err == nil || silent || errors.Is(err, context.Canceled) {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: error: %s\n", cmd.Name(), console.EscapeLines(err.Error()))
		return cli.ExitCode(1)
	}
	return cmd
}

// printHelpOrVersion handles --help, --usage and --version, and reports whether one was given.
func printHelpOrVersion(cmd *cobra.Command, given map[string]string) bool {
	has := func(name string) bool { _, has := given[name]; return has }
	if has("version") {
		fmt.Fprintln(cmd.OutOrStdout(), "hepor", version.String())
	} else if has("help") || has("usage") {
		_ = cmd.Help() // It only prints.
	}
	return slices.ContainsFunc(slurm.Informative, has)
}

// lastValues returns the last value of each option.
func lastValues(options []slurm.Option) map[string]string {
	given := map[string]string{}
	for _, option := range options {
		given[option.Name] = option.Value
	}
	return given
}
