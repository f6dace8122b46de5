package cluster

import (
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newEventsCommand() *cobra.Command {
	query := &client.EventQuery{}
	cmd := withEventList(query, &cobra.Command{
		Use:     "events",
		Short:   "List power changes, alerts and lost tasks",
		Example: "  hepor events --host rack2-07\n  hepor events --kind alert --since 24h\n  hepor events -f",
	})
	cmd.Flags().StringVar((*string)(&query.Kind), "kind", "", "only power, advice, alert or job")
	return cmd
}

func newAuditCommand() *cobra.Command {
	return withEventList(&client.EventQuery{Kind: protocol.EventAudit}, &cobra.Command{
		Use:     "audit",
		Short:   "List who did what",
		Long:    "Audit lists every change that a user made. It is for administrators.",
		Example: "  hepor audit --user admin --since 7d",
	})
}

func withEventList(query *client.EventQuery, cmd *cobra.Command) *cobra.Command {
	var since protocol.Duration
	flags := cmd.Flags()
	flags.StringVar((*string)(&query.User), "user", "", "only what this user caused")
	flags.StringVar((*string)(&query.Host), "host", "", "only those about this host")
	flags.Var(cli.TextFlag(&query.Job, "id"), "job", "only those about this job")
	flags.Var(cli.TextFlag(&since, "duration"), "since", "only those of the last 24h, say")
	flags.IntVar(&query.Limit, "limit", 100, "only so many of the newest; 0 for all")
	follow := flags.BoolP("follow", "f", false, "go on printing new ones; with --json, each on a line")
	cmd.Args = cobra.NoArgs
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if since > 0 {
			query.Since = time.Now().Add(-since.Std())
		}
		if *follow {
			return followEvents(cmd, c, *query)
		}
		events, err := c.Events(cmd.Context(), *query)
		if err != nil {
			return err
		}
		if len(events) == query.Limit && !flags.Changed("limit") {
			console.Progress(cmd, "these are the newest %d; --limit 0 lists all", query.Limit)
		}
		slices.Reverse(events)
		return console.Report(cmd, events, func(out *console.Table) {
			showEventHeader(out)
			for _, event := range events {
				showEvent(out, &event)
			}
		})
	})
	return console.WithJSON(cmd)
}

func showEventHeader(out *console.Table) { out.Row("TIME", "KIND", "USER", "EVENT") }

func showEvent(out *console.Table, event *protocol.LoggedEvent) {
	out.Row(console.Time(event.Time), event.Kind, console.OrBlank(event.User), event.Message)
}
