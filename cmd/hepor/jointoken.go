package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupCluster, "join-token", newJoinTokenCommand) }

func newJoinTokenCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "join-token",
		Short: "Make a token with which hosts join",
		Long: "Join-token prints a token that enrols any number of hosts until it expires. It also pins the cluster's CA.\n" +
			"Whoever holds it can add a machine, which then receives jobs with their environments.",
		Example: "  hepor join-token --for 2h > token\n  hepor-agent join head:7420 --token-file token   # on each host",
		Args:    cobra.NoArgs,
	})
	wanted := protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)}
	cmd.Flags().Var(textFlag(&wanted.Lifetime, "duration"), "for", "how long the token lasts")
	cmd.Flags().StringVar(&wanted.Label, "label", "", "what the token is for")
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		token, err := c.CreateToken(cmd.Context(), wanted)
		if err != nil {
			return err
		}
		progress(cmd, "until %s, run on each host: hepor-agent join %s --token-file FILE",
			clock(token.Expires), strings.Join(c.Controllers(), ","))
		return report(cmd, token, func(out *sheet) { out.row(token.Secret) })
	})
	return cmd
}
