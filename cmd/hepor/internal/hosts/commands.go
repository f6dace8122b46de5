// Package hosts holds the commands that enrol, inspect, switch and maintain hosts, and probe their BMCs.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package hosts

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
)

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "bmc", Heading: cli.HostsHeading, Build: newBMCCommand},
	{Name: "host", Heading: cli.HostsHeading, Build: newHostCommand},
	{Name: "hosts", Heading: cli.HostsHeading, Build: newHostsCommand},
	{Name: "maintenance", Heading: cli.HostsHeading, Build: newMaintenanceCommand},
}

// hostCommands build the subcommands of "hepor host".
var hostCommands = []func() *cobra.Command{
	newHostAddCommand,
	newHostCalibrateCommand,
	newHostConfirmDeadCommand,
	newHostDrainCommand,
	newHostHoldCommand,
	newHostImportCommand,
	newHostMaintainCommand,
	newHostRemoveCommand,
	newHostResumeCommand,
	newHostSetBMCCommand,
	newHostSetCommand,
	newHostShowCommand,
	newHostSleepCommand,
	newHostTestCommand,
	newHostWakeCommand,
}
