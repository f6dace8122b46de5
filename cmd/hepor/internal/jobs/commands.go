// Package jobs holds the commands that submit, list, follow and change batch jobs.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package jobs

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "advise", Heading: cli.JobsHeading, Build: newAdviseCommand},
	{Name: "cancel", Heading: cli.JobsHeading, Build: newCancelCommand},
	{Name: "check", Heading: cli.JobsHeading, Build: newCheckCommand},
	{Name: "explain", Heading: cli.JobsHeading, Build: newExplainCommand},
	{Name: "jobs", Heading: cli.JobsHeading, Build: newJobsCommand},
	{Name: "logs", Heading: cli.JobsHeading, Build: newLogsCommand},
	{Name: "migrate", Heading: cli.JobsHeading, Build: newMigrateCommand},
	{Name: "receipt", Heading: cli.JobsHeading, Build: newReceiptCommand},
	{Name: "run", Heading: cli.JobsHeading, Build: newRunCommand},
	{Name: "shares", Heading: cli.JobsHeading, Build: newSharesCommand},
	{Name: "submit", Heading: cli.JobsHeading, Build: newSubmitCommand},
	{Name: "update", Heading: cli.JobsHeading, Build: newUpdateCommand},
	{Name: "wait", Heading: cli.JobsHeading, Build: newWaitCommand},
}
