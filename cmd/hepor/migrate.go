package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, newMigrateCommand) }

func newMigrateCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
		Use:   "migrate ID",
		Short: "Move a running task to another host",
		Long: "Migrate moves a VM live, and a restartable process or container by its checkpoint. It waits for the\n" +
			"outcome, and exits with 1 if the move failed. Ctrl-C ends the wait, not the move.",
		Example: "  hepor migrate 12\n  hepor migrate 12 --task 3 --to rack2-07",
		Args:    cobra.ExactArgs(1),
	})
	task := cmd.Flags().Uint("task", 0, "the task to move, counted from 0")
	to := cmd.Flags().String("to", "", "the `host` to move to (default: the awake one where it costs least)")
	return aboutJobs(cmd, func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		move, err := c.Migrate(cmd.Context(), ids[0], int(*task), protocol.HostName(*to))
		if err != nil {
			return err
		}
		subject := fmt.Sprintf("task %d of job %d", move.Task, ids[0])
		progress(cmd, "moving %s from %s to %s, %s", subject, move.From, move.To, mannerWords(move.Live))
		if move, err = patient(cmd, c).WaitMove(cmd.Context(), ids[0], move.Attempt); err != nil {
			return err
		}
		if move.State == protocol.MoveFailed {
			return errors.Join(report(cmd, move, func(*sheet) {}),
				fmt.Errorf("%s did not move to %s: %s", subject, move.To, move.Failure))
		}
		return report(cmd, move, func(out *sheet) { out.line("%s runs on %s", subject, move.To) })
	})
}

func mannerWords(live bool) string {
	if live {
		return "live"
	}
	return "by a restart"
}

// tellDrain says which of a drained host's tasks will move, and why the others will not.
func tellDrain(cmd *cobra.Command, c *client.Client, name protocol.HostName) error {
	tasks, err := c.HostTasks(cmd.Context(), name)
	byFate := map[string][]protocol.JobID{}
	var fates []string
	for _, task := range tasks {
		fate := "will move " + mannerWords(task.Platform.MigratesLive()) + ", once another host has room"
		if task.Stays != "" {
			fate = "cannot move: " + task.Stays
		}
		if byFate[fate] = append(byFate[fate], task.Job); len(byFate[fate]) == 1 {
			fates = append(fates, fate)
		}
	}
	for _, fate := range fates {
		count := len(byFate[fate])
		jobs := slices.Compact(slices.Sorted(slices.Values(byFate[fate])))
		noun := english.PluralWord(len(jobs), "job", "")
		progress(cmd, "%s: %s of %s %s %s", name, english.Plural(count, "task", ""), noun, abridged(jobs), fate)
	}
	return err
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
