package hosts

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newHostSleepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sleep NAME...",
		Short: "Put hosts to sleep as soon as they are empty",
		Long: "Sleep lets the tasks on a host end and then shuts it down, under the usual safety rules:\n" +
			"a login keeps it awake. Without --for it may be woken for work again as soon as it is off.",
		Example: "  hepor host sleep rack2-07 --wait\n  hepor host sleep rack2-07 rack2-08 --for 2d",
		Args:    cobra.MinimumNArgs(1),
	}
	hold := protocol.HoldRequest{Goal: protocol.PowerOff}
	cmd.Flags().Var(cli.TextFlag(&hold.For, "duration"), "for", "keep them off for this long")
	cmd.Flags().StringVar(&hold.Cause, "cause", "", "the reason, for others to see")
	wait := cmd.Flags().Bool("wait", false, "return when they are off")
	boots := map[protocol.HostName]protocol.BootID{}
	cmd.RunE = startThenAwait(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		hold.Once, boots[host.Name] = hold.For == 0, host.Boot
		return c.Hold(cmd.Context(), host.Name, hold)
	}, func() bool { return *wait }, func(host *protocol.Host) (string, error) {
		switch {
		case host.Power == protocol.PowerOff || host.Power == protocol.PowerBooting || host.Boot != boots[host.Name]:
			return "", nil // waiting work may have woken it already
		case host.Fault != "" || host.Hold == nil || host.Hold.Goal != protocol.PowerOff:
			return "", protocol.Conflict.Errorf("%s did not go to sleep: %s", host.Name, cmp.Or(host.Fault, "its hold ended"))
		case host.Tasks > 0:
			return hostIsEmpty(host)
		case len(host.Conditions.Blockers) > 0:
			return "in use by " + console.Join(host.Conditions.Blockers), nil
		default:
			return "still " + string(host.Power), nil
		}
	})
	return cmd
}
