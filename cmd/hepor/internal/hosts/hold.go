package hosts

import (
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newHostHoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "hold NAME...",
		Short:   "Keep Hepor from switching hosts",
		Long:    "Hold leaves a host's power as it is, or brings it on or off, until the time is up or it is resumed.",
		Example: "  hepor host hold rack2-07 --cause \"replacing a disk\"\n  hepor host hold gpu-1 --on --for 1w",
		Args:    cobra.MinimumNArgs(1),
	}
	var hold protocol.HoldRequest
	cmd.Flags().Var(cli.TextFlag(&hold.For, "duration"), "for", "end the hold after this long (default: when resumed)")
	cmd.Flags().StringVar(&hold.Cause, "cause", "", "the reason, for others to see")
	on := cmd.Flags().Bool("on", false, "wake them, and keep them on")
	off := cmd.Flags().Bool("off", false, "put them to sleep once they are empty, and keep them off")
	cmd.MarkFlagsMutuallyExclusive("on", "off")
	cmd.RunE = forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		if *on {
			hold.Goal = protocol.PowerOn
		} else if *off {
			hold.Goal = protocol.PowerOff
		}
		return c.Hold(cmd.Context(), host.Name, hold)
	})
	return cmd
}

func newHostDrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NAME...",
		Short: "Give hosts no new work, and move away what can move",
		Long: "Drain keeps new work off a host until it is resumed. Its VMs and restartable tasks move to other hosts,\n" +
			"which are woken if need be. The rest run on to their end.",
		Example: "  hepor host drain rack2-07 --cause \"a fan rattles\" --wait",
		Args:    cobra.MinimumNArgs(1),
	}
	cause := cmd.Flags().String("cause", "", "the reason, for others to see")
	wait := cmd.Flags().Bool("wait", false, "return when they are empty")
	cmd.RunE = startThenAwait(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
		if err := c.Drain(cmd.Context(), host.Name, *cause); err != nil {
			return err
		}
		return printDrainPlan(cmd, c, host.Name)
	}, func() bool { return *wait }, hostIsEmpty)
	return cmd
}

func newHostResumeCommand() *cobra.Command {
	return orAllHosts(&cobra.Command{
		Use:     "resume (NAME... | --all)",
		Short:   "End the hold, drain and fault of hosts",
		Example: "  hepor host resume rack2-07\n  hepor host resume --all",
		RunE: forHosts(func(cmd *cobra.Command, c *client.Client, host *protocol.Host) error {
			if host.Hold == nil && host.Drain == "" && host.Fault == "" {
				return nil
			}
			return c.Resume(cmd.Context(), host.Name)
		}),
	})
}

// printDrainPlan prints which of a drained host's tasks will move, and why the others will not.
func printDrainPlan(cmd *cobra.Command, c *client.Client, name protocol.HostName) error {
	tasks, err := c.HostTasks(cmd.Context(), name)
	byPlan := map[string][]protocol.JobID{}
	var plans []string
	for _, task := range tasks {
		plan := "will move " + jobclient.DescribeMove(task.Platform.MigratesLive()) + ", once another host has room"
		if task.Stays != "" {
			plan = "cannot move: " + task.Stays
		}
		byPlan[plan] = append(byPlan[plan], task.Job)
		if len(byPlan[plan]) == 1 {
			plans = append(plans, plan)
		}
	}
	for _, plan := range plans {
		count := len(byPlan[plan])
		jobs := slices.Compact(slices.Sorted(slices.Values(byPlan[plan])))
		noun := english.PluralWord(len(jobs), "job", "")
		console.Progress(cmd, "%s: %s of %s %s %s", name, english.Plural(count, "task", ""), noun, console.Abridge(jobs),
			plan)
	}
	return err
}
