// Package access holds the commands that manage users, tokens and logins.
//
// Its commands parse, call a library and print. They hold no policy, and import no other package of commands.
package access

import "github.com/heporcloud/hepor/cmd/hepor/internal/cli"

// Commands are this package's top-level commands.
var Commands = []cli.Command{
	{Name: "join-token", Heading: cli.ClusterHeading, Build: newJoinTokenCommand},
	{Name: "login", Heading: cli.ClusterHeading, Build: newLoginCommand},
	{Name: "token", Heading: cli.ClusterHeading, Build: newTokenCommand},
	{Name: "user", Heading: cli.ClusterHeading, Build: newUserCommand},
}
