package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "shares", newSharesCommand) }

func newSharesCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:   "shares",
		Short: "Show each user's past use, what they hold, and their quota",
		Long: "Of two users who wait, the one with less past use for their weight goes first.\n" +
			"Past use halves in the time of the setting fair_share.",
		Example: "  hepor shares\n  hepor settings set 'quotas=[{cores: 64, gpus: 2}, {user: ci, tasks: 10, weight: 0.5}]'",
		Args:    cobra.NoArgs,
		RunE: connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			shares, err := c.Shares(cmd.Context())
			if err != nil {
				return err
			}
			return report(cmd, shares, func(out *sheet) {
				out.row("USER", "CORE HOURS", "SHARE", "WEIGHT", "TASKS", "HOLDS", "QUOTA")
				for _, s := range shares {
					out.row(s.User, fmt.Sprintf("%.1f", s.Used/3600), fmt.Sprintf("%.0f%%", 100*s.Share),
						cmp.Or(s.Quota.Weight, 1), s.Running, orBlank(s.Held), quotaWords(s.Quota))
				}
			})
		}),
	})
}

func quotaWords(quota protocol.Quota) string {
	var parts []string
	for _, part := range [][2]string{
		{orBlank(quota.Tasks), " tasks"}, {orBlank(quota.Cores), " cores"}, {orBlank(quota.Memory), ""},
		{orBlank(quota.GPUs), " GPUs"},
	} {
		if part[0] != blank {
			parts = append(parts, part[0]+part[1])
		}
	}
	return joined(parts)
}
