package jobs

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newSharesCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "shares",
		Short: "Show each user's past use, what they hold, and their quota",
		Long: "Of two users who wait, the one with less past use for their weight goes first.\n" +
			"Past use halves in the time of the setting fair_share.",
		Example: "  hepor shares\n  hepor settings set 'quotas=[{cores: 64, gpus: 2}, {user: ci, tasks: 10, weight: 0.5}]'",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			shares, err := c.Shares(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, shares, func(out *console.Table) {
				out.Row("USER", "CORE HOURS", "SHARE", "WEIGHT", "TASKS", "HOLDS", "QUOTA")
				for _, s := range shares {
					out.Row(s.User, fmt.Sprintf("%.1f", s.Used/3600), fmt.Sprintf("%.0f%%", 100*s.Share),
						cmp.Or(s.Quota.Weight, 1), s.Running, console.OrBlank(s.Held), formatQuota(s.Quota))
				}
			})
		}),
	})
}

func formatQuota(quota protocol.Quota) string {
	var parts []string
	for _, part := range [][2]string{
		{console.OrBlank(quota.Tasks), " tasks"}, {console.OrBlank(quota.Cores), " cores"},
		{console.OrBlank(quota.Memory), ""},
		{console.OrBlank(quota.GPUs), " GPUs"},
	} {
		if part[0] != console.Blank {
			parts = append(parts, part[0]+part[1])
		}
	}
	return console.Join(parts)
}
