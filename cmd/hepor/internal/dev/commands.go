// Package dev holds the commands that run emulated hosts, alone or as a trial cluster on this machine.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package dev

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "dev", Heading: cli.ClusterHeading, Build: newDevCommand},
	{Name: "simhost", Heading: cli.ResearchHeading, Build: newSimhostCommand},
}
