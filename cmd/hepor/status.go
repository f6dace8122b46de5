package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupCluster, "status", newStatusCommand) }

func newStatusCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "status",
		Short:   "Show the cluster at a glance",
		Example: "  hepor status\n  hepor status --json",
		Args:    cobra.NoArgs,
		RunE: connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			return report(cmd, status, func(out *sheet) { showStatus(out, &status) })
		}),
	})
}

func showStatus(out *sheet, status *protocol.Status) {
	var members, hosts []string
	for _, member := range status.Members {
		members = append(members, member.Name+" at "+member.API)
	}
	for _, power := range []protocol.Power{
		protocol.PowerOn, protocol.PowerBooting, protocol.PowerStopping, protocol.PowerOff, protocol.PowerUnknown,
	} {
		if count := status.Hosts[power]; count > 0 {
			hosts = append(hosts, fmt.Sprintf("%d %s", count, power))
		}
	}
	out.row("leader:", status.Leader)
	out.row("controllers:", joined(members))
	out.row("mode:", status.Mode)
	if freeze := status.Freeze; freeze != nil {
		out.row("frozen:", fmt.Sprintf("since %s: %s", clock(freeze.Since), freeze.Cause))
	}
	if status.Emulated > 0 {
		out.row("hosts:", fmt.Sprintf("%s (%d emulated)", joined(hosts), status.Emulated))
	} else {
		out.row("hosts:", joined(hosts))
	}
	if len(status.Faulty) > 0 {
		out.row("faulty:", joined(status.Faulty))
	}
	out.row("jobs:", fmt.Sprintf("%d running, %d pending", status.RunningJobs, status.PendingJobs))
	showMoveTotals(out, &status.Moves)
	switch {
	case status.UnknownWatts == 0:
		out.row("drawing:", status.Watts)
	case status.Watts == 0:
		out.row("drawing:", "unknown")
	default:
		out.row("drawing:", fmt.Sprintf("%v, and unknown for %s", status.Watts,
			english.Plural(status.UnknownWatts, "host", "")))
	}
	for _, budget := range status.Budgets {
		switch {
		case budget.Group != "":
			out.row("budget:", fmt.Sprintf("%v for the group %s", budget.Watts, budget.Group))
		case status.Watts > budget.Watts:
			out.row("budget:", fmt.Sprintf("%v, exceeded by %v", budget.Watts, status.Watts-budget.Watts))
		default:
			out.row("budget:", budget.Watts)
		}
	}
	showEnergy(out, &status.Energy, status.Mode == protocol.Advise)
}

func showEnergy(out *sheet, energy *protocol.EnergyUse, advising bool) {
	out.row("used:", fmt.Sprintf("%v (tasks %v, idle %v, off %v, switching %v), of which %v estimated",
		energy.Total, energy.Tasks, energy.Idle, energy.Off, energy.Switching, energy.Estimated))
	out.row("saved:", fmt.Sprintf("%v, estimated against never sleeping", energy.Saved))
	if advising {
		out.row("would have saved:", fmt.Sprintf("%v more if all hosts could sleep, estimated", energy.Advised))
	}
}

func showMoveTotals(out *sheet, moves *protocol.MoveTotals) {
	if moves.Done+moves.Failed == 0 {
		return
	}
	text := fmt.Sprintf("%d done, %d failed", moves.Done, moves.Failed)
	if moves.Judged > 0 {
		net := fmt.Sprint("saving of ", moves.Saved)
		if moves.Saved < 0 {
			net = fmt.Sprint("loss of ", -moves.Saved)
		}
		text += fmt.Sprintf("; %d of %d for energy paid, for an estimated %s", moves.Paid, moves.Judged, net)
	}
	out.row("moves:", text)
}
