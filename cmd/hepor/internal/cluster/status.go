package cluster

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newStatusCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "status",
		Short:   "Show the cluster at a glance",
		Example: "  hepor status\n  hepor status --json",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.Status(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, status, func(out *console.Table) { showStatus(out, &status) })
		}),
	})
}

func showStatus(out *console.Table, status *protocol.Status) {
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
	out.Row("leader:", status.Leader)
	out.Row("controllers:", console.Join(members))
	out.Row("mode:", status.Mode)
	if freeze := status.Freeze; freeze != nil {
		out.Row("frozen:", fmt.Sprintf("since %s: %s", console.Time(freeze.Since), freeze.Cause))
	}
	if status.Emulated > 0 {
		out.Row("hosts:", fmt.Sprintf("%s (%d emulated)", console.Join(hosts), status.Emulated))
	} else {
		out.Row("hosts:", console.Join(hosts))
	}
	if len(status.Faulty) > 0 {
		out.Row("faulty:", console.Join(status.Faulty))
	}
	out.Row("jobs:", fmt.Sprintf("%d running, %d pending", status.RunningJobs, status.PendingJobs))
	showMoveTotals(out, &status.Moves)
	switch {
	case status.UnknownWatts == 0:
		out.Row("drawing:", status.Watts)
	case status.Watts == 0:
		out.Row("drawing:", "unknown")
	default:
		out.Row("drawing:", fmt.Sprintf("%v, and unknown for %s", status.Watts,
			english.Plural(status.UnknownWatts, "host", "")))
	}
	for _, budget := range status.Budgets {
		switch {
		case budget.Group != "":
			out.Row("budget:", fmt.Sprintf("%v for the group %s", budget.Watts, budget.Group))
		case status.Watts > budget.Watts:
			out.Row("budget:", fmt.Sprintf("%v, exceeded by %v", budget.Watts, status.Watts-budget.Watts))
		default:
			out.Row("budget:", budget.Watts)
		}
	}
	console.ShowEnergy(out, &status.Energy, status.Mode == protocol.Advise)
}

func showMoveTotals(out *console.Table, moves *protocol.MoveTotals) {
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
	out.Row("moves:", text)
}
