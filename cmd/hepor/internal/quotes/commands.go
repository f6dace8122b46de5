// Package quotes holds the commands that ask one or more clusters for contracts, and accept one.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package quotes

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "accept", Heading: cli.JobsHeading, Build: newAcceptCommand},
	{Name: "quote", Heading: cli.JobsHeading, Build: newQuoteCommand},
	{Name: "quotes", Heading: cli.JobsHeading, Build: newQuotesCommand},
}
