// Hepor submits jobs to a cluster, administers it, and runs its controllers and simulators.
//
// Each command has a file of its own, which registers it. Commands parse, call a library and print; policy lives
// elsewhere.
package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"
	"syscall"
	_ "time/tzdata" // static binaries run where there is no zone database

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/agent"
	"github.com/heporcloud/hepor/internal/version"
)

// group is a heading in the list of commands.
type group string

const (
	groupJobs     group = "Jobs:"
	groupHosts    group = "Hosts and power:"
	groupCluster  group = "Cluster and users:"
	groupResearch group = "Replay and prediction:"
	groupOther    group = ""
)

// builder makes a command when it is needed.
type builder struct {
	heading group
	build   func() *cobra.Command
}

var builders = map[string]builder{}

// register adds a command under a heading. Each command's file calls it from init.
func register(heading group, name string, build func() *cobra.Command) {
	builders[name] = builder{heading, build}
}

// exitCode is an error that ends the program with this code and prints nothing more.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// interrupted is the code with which a shell reports Ctrl-C.
const interrupted exitCode = 130

func main() {
	// Emulated hosts run their agents, and the agents their shims, from this same program.
	args := commandLine()
	if len(args) > 0 && args[0] == "agent" {
		os.Exit(agent.Main(args[1:], "agent"))
	}
	os.Exit(execute(args))
}

// execute runs one command line. A command's context ends at the first SIGINT or SIGTERM; a second ends the program.
func execute(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := newRoot(args...)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if code, silent := errors.AsType[exitCode](err); silent {
		return int(code)
	}
	switch {
	case err == nil:
		return 0
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		return int(interrupted)
	default:
		fmt.Fprintln(os.Stderr, "hepor:", harmlessLines(err.Error()))
		return 1
	}
}

// newRoot builds the command that args name, or else all of them, which would add a twentieth to every submit.
func newRoot(args ...string) *cobra.Command {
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
	root.SetFlagErrorFunc(usageError)
	for _, heading := range []group{groupJobs, groupHosts, groupCluster, groupResearch} {
		root.AddGroup(&cobra.Group{ID: string(heading), Title: string(heading)})
	}
	names := slices.Sorted(maps.Keys(builders))
	if len(args) > 0 && slices.Contains(names, args[0]) {
		names = args[:1]
	}
	for _, name := range names {
		command := builders[name].build()
		command.GroupID = string(builders[name].heading)
		explainMistakes(command)
		root.AddCommand(command)
	}
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nusage: %s\n\"%s --help\" says more", err, cmd.UseLine(), cmd.CommandPath())
}

// explainMistakes adds the usage to errors about arguments, and makes an unknown subcommand an error.
func explainMistakes(command *cobra.Command) {
	if !command.Runnable() {
		command.Args = cobra.NoArgs
		command.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	}
	if check := command.Args; check != nil {
		command.Args = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return usageError(cmd, err)
			}
			return nil
		}
	}
	for _, child := range command.Commands() {
		explainMistakes(child)
	}
}
