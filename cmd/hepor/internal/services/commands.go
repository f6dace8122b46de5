// Package services holds the commands that list, scale and update services, and configure a proxy for one.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package services

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
)

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "service", Heading: cli.JobsHeading, Build: newServiceCommand},
	{Name: "services", Heading: cli.JobsHeading, Build: newServicesCommand},
}

// serviceCommands build the subcommands of "hepor service".
var serviceCommands = []func() *cobra.Command{
	newBackendsCommand,
	newForecastCommand,
	newProxyCommand,
	newRollBackCommand,
	newServiceScaleCommand,
	newServiceShowCommand,
	newServiceUpdateCommand,
}
