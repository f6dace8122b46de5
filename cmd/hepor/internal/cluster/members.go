package cluster

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newControllerListCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "list",
		Short:   "Show each controller, its version and how far it has got",
		Long:    "Controllers at the same index must show the same hash. This works without a leader.",
		Example: "  hepor controller list",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			members, err := c.Members(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, members, func(out *console.Table) {
				out.Row("NAME", "API", "ROLE", "VERSION", "INDEX", "STATE HASH")
				for _, m := range members {
					if m.Failure != "" {
						out.Row(m.Name, m.API, "down", "-", "-", m.Failure)
					} else {
						out.Row(m.Name, m.API, memberRole(m), cmp.Or(m.Version, "unknown"), m.Applied, m.Hash[:min(len(m.Hash), 12)])
					}
				}
			})
		}),
	})
}

func memberRole(m protocol.Member) string {
	switch {
	case m.Leader:
		return "leader"
	case m.Voter:
		return "follower"
	default:
		return "joining"
	}
}

func newControllerRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "remove NAME",
		Short:   "Take a controller out of the cluster for good",
		Long:    "Its certificate is barred at once. The name can join again with an empty data folder.",
		Example: "  hepor controller remove ctl3",
		Args:    cobra.ExactArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return c.RemoveMember(cmd.Context(), args[0])
		}),
	}
}

func newControllerTransferCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "transfer [NAME]",
		Short:   "Hand leadership to another controller",
		Example: "  hepor controller transfer ctl2",
		Args:    cobra.MaximumNArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			return c.Transfer(cmd.Context(), strings.Join(args, ""))
		}),
	}
}
