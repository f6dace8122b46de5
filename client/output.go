package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// OutputOptions say where a task's output goes.
type OutputOptions struct {
	Stdout, Stderr io.Writer
	// Follow goes on until the task has ended.
	Follow bool
	// Waiting, if set, is called periodically with why the task has not started.
	Waiting func(protocol.WaitReason)
	// Restarted, if set, is called when the output starts again because the task is being run again.
	Restarted func(host protocol.HostName)
	// Lost, if set, is called for each loss when it is first seen.
	Lost func(task int, loss protocol.OutputLoss)
}

// IncompleteError says that all of the output that can be had was copied, and that the job printed more.
type IncompleteError struct {
	Job protocol.JobID
	// Losses has at least one.
	Losses []protocol.OutputLoss
}

func (e *IncompleteError) Error() string {
	return fmt.Sprintf("the output of job %d is incomplete: %s", e.Job, e.Losses[0].Cause.Describe())
}

func incomplete(id protocol.JobID, losses []protocol.OutputLoss) error {
	if len(losses) == 0 {
		return nil
	}
	return &IncompleteError{Job: id, Losses: losses}
}

// Output copies what a task has printed, each byte once, whichever controllers fail meanwhile. Tasks count from 0. If
// some of it cannot be had, it copies the rest and returns an *IncompleteError.
func (c *Client) Output(ctx context.Context, id protocol.JobID, task int, to OutputOptions) error {
	reader := outputReader{job: id, task: task}
	if err := reader.copy(ctx, c, to); err != nil {
		return err
	}
	return incomplete(id, reader.losses)
}

// outputReader is a position in a task's output. A cancelled copy can be resumed.
type outputReader struct {
	job  protocol.JobID
	task int
	// attached also fetches what is not stored, and so lets the task go on.
	attached bool
	at       protocol.OutputPosition
	// losses and noStdin are of the task's latest run.
	losses  []protocol.OutputLoss
	noStdin bool
	// printed is set once a byte has gone to stdout, and mixed if the task was run again after that.
	printed, mixed bool
}

func (o *outputReader) copy(ctx context.Context, c *Client, to OutputOptions) error {
	r := request{method: http.MethodGet, path: fmt.Sprintf("%s/tasks/%d/output", jobPath(o.job), o.task)}
	for wait := pollWaits.First; ; wait = pollWaits.After(wait) {
		r.query = parameters(map[string]string{
			"attempt": number(o.at.Attempt), "stdout": number(o.at.Stdout), "stderr": number(o.at.Stderr),
		})
		if o.attached {
			r.query.Set("attached", "true")
		}
		if to.Follow {
			r.wait = wait
		}
		part, err := fetch[protocol.Output](ctx, c, r)
		if err == nil {
			err = o.deliver(&part, &to)
		}
		if err != nil || !part.More && (part.State.Ended() || !to.Follow) {
			return err
		}
	}
}

func (o *outputReader) deliver(part *protocol.Output, to *OutputOptions) error {
	if o.at.Attempt != 0 && part.Next.Attempt != o.at.Attempt && !part.Moved {
		o.losses, o.noStdin, o.mixed = nil, false, o.printed
		if to.Restarted != nil {
			to.Restarted(part.Host)
		}
	}
	if part.Waiting != "" && to.Waiting != nil {
		to.Waiting(part.WaitReason)
	}
	if err := write(to.Stdout, part.Stdout); err != nil {
		return err
	}
	if err := write(to.Stderr, part.Stderr); err != nil {
		return err
	}
	o.at, o.printed, o.noStdin = part.Next, o.printed || len(part.Stdout) > 0, o.noStdin || part.NoStdin
	if part.State.Ended() && !part.More && !part.Complete && len(part.Losses) == 0 && o.at.Attempt != 0 {
		part.Losses, o.noStdin = lossesBySize(o.at), true // a leader of release 1 sets neither field
	}
	for _, loss := range part.Losses {
		o.recordLoss(loss, to)
	}
	return nil
}

// lossesBySize infers losses for a leader that reports none: a stream that has reached MaxOutput was cut.
func lossesBySize(end protocol.OutputPosition) (losses []protocol.OutputLoss) {
	for i, size := range []protocol.Bytes{end.Stdout, end.Stderr} {
		if stream := []protocol.Stream{protocol.Stdout, protocol.Stderr}[i]; size >= protocol.MaxOutput {
			losses = append(losses, protocol.OutputLoss{Attempt: end.Attempt, Stream: stream, Cause: protocol.LossLimit})
		}
	}
	return losses
}

func (o *outputReader) recordLoss(loss protocol.OutputLoss, to *OutputOptions) {
	known := slices.IndexFunc(o.losses, func(other protocol.OutputLoss) bool {
		return other.Attempt == loss.Attempt && other.Stream == loss.Stream && other.Cause == loss.Cause
	})
	if known >= 0 {
		o.losses[known] = loss
		return
	}
	o.losses = append(o.losses, loss)
	if to.Lost != nil {
		to.Lost(o.task, loss)
	}
}

func write(to io.Writer, data []byte) (err error) {
	if to != nil && len(data) > 0 {
		_, err = to.Write(data)
	}
	return err
}
