package jobs

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newMigrateCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "migrate ID",
		Short: "Move a running task to another host",
		Long: "Migrate moves a VM live, and a restartable process or container by its checkpoint. It waits for the\n" +
			"outcome, and exits with 1 if the move failed. Ctrl-C ends the wait, not the move.",
		Example: "  hepor migrate 12\n  hepor migrate 12 --task 3 --to rack2-07",
		Args:    cobra.ExactArgs(1),
	})
	task := cmd.Flags().Uint("task", 0, "the task to move, counted from 0")
	to := cmd.Flags().String("to", "", "the `host` to move to (default: the awake one where it costs least)")
	return withJobIDs(cmd, func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		move, err := c.Migrate(cmd.Context(), ids[0], int(*task), protocol.HostName(*to))
		if err != nil {
			return err
		}
		subject := fmt.Sprintf("task %d of job %d", move.Task, ids[0])
		console.Progress(cmd, "moving %s from %s to %s, %s", subject, move.From, move.To, jobclient.DescribeMove(move.Live))
		move, err = cli.Retrying(cmd, c).WaitMove(cmd.Context(), ids[0], move.Attempt)
		if err != nil {
			return err
		}
		if move.State == protocol.MoveFailed {
			return errors.Join(console.Report(cmd, move, func(*console.Table) {}),
				fmt.Errorf("%s did not move to %s: %s", subject, move.To, move.Failure))
		}
		return console.Report(cmd, move, func(out *console.Table) { out.Line("%s runs on %s", subject, move.To) })
	})
}
