package cluster

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

const followEvery = 500 * time.Millisecond

// followEvents prints the latest events and then each new one, through elections and outages, until it is interrupted.
func followEvents(cmd *cobra.Command, c *client.Client, query client.EventQuery) error {
	ctx, out := cmd.Context(), console.NewTable(cmd.OutOrStdout())
	if !console.WantsJSON(cmd) {
		out.ReserveWidths(len(time.DateTime), len(protocol.EventAdvice), len("admin"))
		showEventHeader(out)
	}
	for first := true; ; first = false {
		// The newest serial of the unfiltered log advances query.After, so a filter that never matches scans nothing twice.
		newest, err := c.Events(ctx, client.EventQuery{Kind: logOf(query.Kind), Limit: 1})
		if err != nil {
			return err
		}
		if first {
			c = cli.Retrying(cmd, c)
		}
		if len(newest) > 0 && newest[0].Serial < query.After {
			console.Progress(cmd, "the log has gone back, as it does after a restore")
			query.After = newest[0].Serial
		}
		if len(newest) > 0 && newest[0].Serial > query.After {
			events, err := c.Events(ctx, query)
			if err != nil {
				return err
			}
			query.After = newest[0].Serial
			for _, event := range slices.Backward(events) {
				query.After = max(query.After, event.Serial)
				if !console.WantsJSON(cmd) {
					showEvent(out, &event)
				} else if err := console.PrintJSON(cmd.OutOrStdout(), event, ""); err != nil {
					return err
				}
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
		query.Limit = 0
		if !backoff.Sleep(ctx, followEvery) {
			return ctx.Err()
		}
	}
}

// logOf returns the kind that selects the whole log in which events of a kind are kept.
func logOf(kind protocol.EventKind) protocol.EventKind {
	if kind == protocol.EventAudit {
		return kind
	}
	return ""
}
