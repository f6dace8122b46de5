package root

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/internal/version"
)

// interrupted is the code with which a shell reports Ctrl-C.
const interrupted cli.ExitCode = 130

// Main runs the program's command line, and returns its exit code.
func Main() int {
	args := commandLine()
	// Emulated hosts run their agents, and the agents their shims, from this same program.
	if len(args) > 0 && args[0] == "agent" {
		return agent.Main(args[1:], "agent")
	}
	return execute(args)
}

// execute runs one command line. A command's context ends at the first SIGINT or SIGTERM; a second ends the program.
func execute(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := newCommand(args...)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, silent := errors.AsType[cli.ExitCode](err); silent {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return int(interrupted)
	default:
		fmt.Fprintln(os.Stderr, "hepor:", console.EscapeLines(err.Error()))
		return 1
	}
}

// newCommand returns the root command with only the subcommand that args name, since building all of them would add
// 5% to the time of a submit. If args name none, it has them all.
func newCommand(args ...string) *cobra.Command {
	root := &cobra.Command{
		Use:   "hepor",
		Short: "Run a lab's work on the fewest joules",
		Long: "Hepor places each job where it costs least, switches idle machines off and wakes them for work.\n\n" +
			"Commands find their cluster in the client file: $HEPOR_CONFIG, or hepor/client.yaml in your config folder.",
		Example:       "  hepor dev &\n  hepor run -- uname -a\n  hepor hosts",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(cli.UsageError)
	for _, heading := range []cli.Heading{cli.JobsHeading, cli.HostsHeading, cli.ClusterHeading, cli.ResearchHeading} {
		root.AddGroup(&cobra.Group{ID: string(heading), Title: string(heading)})
	}
	entries := allCommands()
	if at := slices.IndexFunc(entries, func(c cli.Command) bool { return len(args) > 0 && c.Name == args[0] }); at >= 0 {
		entries = entries[at : at+1]
	}
	for _, entry := range entries {
		command := entry.Build()
		command.GroupID = string(entry.Heading)
		addUsageToErrors(command)
		root.AddCommand(command)
	}
	return root
}

// addUsageToErrors adds the usage to errors about arguments, and makes an unknown subcommand an error.
func addUsageToErrors(command *cobra.Command) {
	if !command.Runnable() {
		command.Args = cobra.NoArgs
		command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := command.Args; check != nil {
		command.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return cli.UsageError(cmd, err)
			}
			return nil
		}
	}
	for _, child := range command.Commands() {
		addUsageToErrors(child)
	}
}

// commandLine returns the arguments. If the program was called by a link such as sbatch, "slurm sbatch" comes first.
func commandLine() []string {
	if name := filepath.Base(os.Args[0]); slices.Contains(srun.Commands, name) {
		return append([]string{"slurm", name}, os.Args[1:]...)
	}
	return os.Args[1:]
}
