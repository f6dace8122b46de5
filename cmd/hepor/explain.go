package main

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "explain", newExplainCommand) }

func newExplainCommand() *cobra.Command {
	return aboutJobs(reporting(&cobra.Command{
		Use:     "explain ID",
		Short:   "Say why a job waits, or why it ran where it did",
		Example: "  hepor explain 12",
		Args:    cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		explanation, err := c.Explain(cmd.Context(), ids[0])
		if err != nil {
			return err
		}
		return report(cmd, explanation, func(out *sheet) { showExplanation(out, &explanation) })
	})
}

func showExplanation(out *sheet, job *protocol.Explanation) {
	out.row("job:", fmt.Sprintf("%d, %s, of %s", job.ID, job.Name, job.Owner))
	out.row("state:", job.State)
	if job.Waiting != "" {
		out.row("waiting:", job.Waiting)
	} else if job.Revoked != "" {
		out.row("held:", "no further task starts, because "+job.Revoked.Words(job.Owner))
	}
	out.row("submitted:", clock(job.Submitted))
	if !job.Started.IsZero() {
		out.row("waited:", about(job.Started.Sub(job.Submitted)))
	}
	if job.Spec != nil {
		showSpec(out, job.Spec)
	}
	showSizing(out, job.Sizing)
	if job.Class != nil {
		out.row("class:", job.Class.String())
	}
	showBooking(out, job.Contract)
	const maxShown = 50
	for _, attempt := range job.Attempts[:min(len(job.Attempts), maxShown)] {
		out.line("")
		out.line("task %d on %s as a %s, %s: %s",
			attempt.Task, attempt.Host, attempt.Platform, clock(attempt.Placed), attemptWords(&attempt))
		if move := attempt.Move; move != nil {
			out.line("  a move from %s, %s: %s", move.From, mannerWords(move.Live), move.Reason)
		}
		if attempt.Reason != "" {
			out.line("  placed by %s", attempt.Reason)
		}
	}
	if rest := len(job.Attempts) - maxShown; rest > 0 {
		out.line("")
		out.line("and %s, which --json lists", english.Plural(rest, "further attempt", ""))
	}
}

func attemptWords(attempt *protocol.Attempt) string {
	switch result, usage := attempt.Result, attempt.Usage; {
	case attempt.Move != nil && attempt.Move.State == protocol.MoveFailed:
		return "the move failed: " + attempt.Move.Failure
	case attempt.Move != nil && attempt.Move.State == protocol.Moving:
		return "arriving"
	case attempt.MovedTo != "":
		return fmt.Sprintf("moved on to %s, having used %v", attempt.MovedTo, attempt.Energy)
	case result != nil:
		return fmt.Sprintf("%s after %s, %v", outcomeWords(result.Outcome, result.ExitCode, result.Message),
			result.Runtime.About(), attempt.Energy)
	case attempt.Started.IsZero():
		return "starting"
	case usage != nil:
		using := protocol.Resources{CPU: usage.CPU, Memory: usage.Memory}
		return fmt.Sprintf("running as pid %d, using %v", attempt.PID, using)
	default:
		return fmt.Sprintf("running as pid %d", attempt.PID)
	}
}
