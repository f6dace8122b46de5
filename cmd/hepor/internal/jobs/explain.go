package jobs

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/protocol"
)

func newExplainCommand() *cobra.Command {
	return withJobIDs(console.WithJSON(&cobra.Command{
		Use:     "explain ID",
		Short:   "Say why a job waits, or why it ran where it did",
		Example: "  hepor explain 12",
		Args:    cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		explanation, err := c.Explain(cmd.Context(), ids[0])
		if err != nil {
			return err
		}
		return console.Report(cmd, explanation, func(out *console.Table) { showExplanation(out, &explanation) })
	})
}

func showExplanation(out *console.Table, job *protocol.Explanation) {
	out.Row("job:", fmt.Sprintf("%d, %s, of %s", job.ID, job.Name, job.Owner))
	out.Row("state:", job.State)
	if job.Waiting != "" {
		out.Row("waiting:", job.Waiting)
	} else if job.Revoked != "" {
		out.Row("held:", "no further task starts, because "+job.Revoked.Words(job.Owner))
	}
	out.Row("submitted:", console.Time(job.Submitted))
	if !job.Started.IsZero() {
		out.Row("waited:", console.Duration(job.Started.Sub(job.Submitted)))
	}
	if job.Spec != nil {
		jobspec.Show(out, job.Spec)
	}
	showSizing(out, job.Sizing)
	if job.Class != nil {
		out.Row("class:", job.Class.String())
	}
	showBooking(out, job.Contract)
	const maxShown = 50
	for _, attempt := range job.Attempts[:min(len(job.Attempts), maxShown)] {
		out.Line("")
		out.Line("task %d on %s as a %s, %s: %s",
			attempt.Task, attempt.Host, attempt.Platform, console.Time(attempt.Placed), describeAttempt(&attempt))
		if move := attempt.Move; move != nil {
			out.Line("  a move from %s, %s: %s", move.From, jobclient.DescribeMove(move.Live), move.Reason)
		}
		if attempt.Reason != "" {
			out.Line("  placed by %s", attempt.Reason)
		}
	}
	if rest := len(job.Attempts) - maxShown; rest > 0 {
		out.Line("")
		out.Line("and %s, which --json lists", english.Plural(rest, "further attempt", ""))
	}
}

func describeAttempt(attempt *protocol.Attempt) string {
	switch result, usage := attempt.Result, attempt.Usage; {
	case attempt.Move != nil && attempt.Move.State == protocol.MoveFailed:
		return "the move failed: " + attempt.Move.Failure
	case attempt.Move != nil && attempt.Move.State == protocol.Moving:
		return "arriving"
	case attempt.MovedTo != "":
		return fmt.Sprintf("moved on to %s, having used %v", attempt.MovedTo, attempt.Energy)
	case result != nil:
		return fmt.Sprintf("%s after %s, %v", jobclient.DescribeOutcome(result.Outcome, result.ExitCode, result.Message),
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
