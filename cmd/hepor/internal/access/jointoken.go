package access

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newJoinTokenCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "join-token",
		Short: "Make a token with which hosts join",
		Long: "Join-token prints a token that enrols any number of hosts until it expires. It also pins the cluster's CA.\n" +
			"Whoever holds it can add a machine, which then receives jobs with their environments.",
		Example: "  hepor join-token --for 2h > token\n  hepor-agent join head:7420 --token-file token   # on each host",
		Args:    cobra.NoArgs,
	})
	wanted := protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(time.Hour)}
	cmd.Flags().Var(cli.TextFlag(&wanted.Lifetime, "duration"), "for", "how long the token lasts")
	cmd.Flags().StringVar(&wanted.Label, "label", "", "what the token is for")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		token, err := c.CreateToken(cmd.Context(), wanted)
		if err != nil {
			return err
		}
		console.Progress(cmd, "until %s, run on each host: hepor-agent join %s --token-file FILE",
			console.Time(token.Expires), strings.Join(c.Controllers(), ","))
		return console.Report(cmd, token, func(out *console.Table) { out.Row(token.Secret) })
	})
	return cmd
}
