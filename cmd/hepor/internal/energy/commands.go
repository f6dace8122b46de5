// Package energy holds the commands that set the tariff, and report energy, cost and CO2.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package energy

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "report", Heading: cli.ClusterHeading, Build: newReportCommand},
	{Name: "tariff", Heading: cli.ClusterHeading, Build: newTariffCommand},
}
