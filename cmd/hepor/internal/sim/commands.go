// Package sim holds the commands that export a job log, replay one, and score the predictors on one.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package sim

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "export", Heading: cli.ResearchHeading, Build: newExportCommand},
	{Name: "predict", Heading: cli.ResearchHeading, Build: newPredictCommand},
	{Name: "sim", Heading: cli.ResearchHeading, Build: newSimCommand},
}
