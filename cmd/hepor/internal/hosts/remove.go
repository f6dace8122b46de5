package hosts

import (
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "remove NAME...",
		Short: "Forget hosts and cut their agents off",
		Long: "Remove forgets a host that has no tasks, with its BMC's password, and frees its name.\n" +
			"It leaves the power as it is.",
		Example: "  hepor host drain rack2-07 --wait && hepor host remove rack2-07",
		Args:    cobra.MinimumNArgs(1),
		RunE: forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
			return c.RemoveHost(cmd.Context(), host.Name)
		}),
	}
}

func newHostConfirmDeadCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "confirm-dead NAME...",
		Short: "Vouch that a silent host runs nothing, so that its tasks run elsewhere",
		Long: "Hepor runs a task again only once its first attempt is certainly dead. Where no BMC can tell, this gives\n" +
			"your word for it. If the host is only cut off, its tasks will then run twice.",
		Example: "  hepor host confirm-dead rack2-07",
		Args:    cobra.MinimumNArgs(1),
		RunE: forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
			err := c.ConfirmDead(cmd.Context(), host.Name)
			if err == nil {
				console.Progress(cmd, "gave up %s on %s", english.Plural(host.Tasks, "attempt", ""), host.Name)
			}
			return err
		}),
	}
}
