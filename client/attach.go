package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// AttachOptions are the streams of an attached job. Follow is implied, and the callbacks may be called concurrently.
type AttachOptions struct {
	OutputOptions
	// Stdin goes to each task, if the job has Attach.Stdin. A Read of it may still be pending when Attach returns.
	Stdin io.Reader
}

// Delivery says how far the streams of a job that has ended were carried.
type Delivery struct {
	// Losses is what is missing from the output.
	Losses []protocol.OutputLoss
	// Mixed is set if a task was run again, and stdout had already been given some of its earlier run.
	Mixed bool
	// StdinDropped is set if a task ran without a stdin that had data, and StdinOpen if that was still open and idle.
	// Neither is set for a terminal.
	StdinDropped, StdinOpen bool
}

// The ways in which Attach fails for want of a job's stdin. The job then goes on, until it is cancelled.
var (
	ErrNoStdin   = errors.New("a VM, a restartable job, a service or one with an input file cannot be given stdin")
	ErrStdinGone = fmt.Errorf("a task is being run again, and needs more than the last %v of stdin", keptStdin)
)

// Attach carries the streams of a job that was submitted as spec, until all its tasks have ended. With spec.Attach it
// copies all output, one task after another, however much that is. Without, it gets only what is stored.
func (c *Client) Attach(ctx context.Context, id protocol.JobID, spec *protocol.JobSpec, to AttachOptions,
) (delivery Delivery, err error) {
	var background sync.WaitGroup
	ctx, fail := context.WithCancelCause(ctx)
	a := &attachment{client: c, job: id, to: to.OutputOptions, fail: fail, spools: map[int]*spoolReader{}}
	a.to.Follow = true
	defer a.discardSpools()
	defer background.Wait()
	defer fail(nil)
	var stdin *stdinReader
	if to.Stdin != nil {
		stdin = readStdin(ctx, to.Stdin, spec)
		defer stdin.close()
	}
	needs, err := a.begin(ctx, spec)
	if err != nil {
		return delivery, err
	}
	wanted := make(chan []protocol.InputPosition)
	if a.attached {
		background.Go(func() { a.poll(ctx, needs, wanted) })
	}
	background.Go(func() { a.feed(ctx, stdin, spec, wanted) })
	for task := range spec.Tasks {
		reader, err := a.advanceTo(task)
		if err == nil {
			err = reader.copy(ctx, c, a.to)
		}
		if err != nil {
			return delivery, cmp.Or(context.Cause(ctx), err)
		}
		delivery.Losses, delivery.Mixed = append(delivery.Losses, reader.losses...), delivery.Mixed || reader.mixed
		if reader.noStdin && stdin != nil && !stdin.terminal {
			size, ended, _ := stdin.progress()
			delivery.StdinDropped, delivery.StdinOpen = size > 0, size == 0 && !ended
		}
	}
	return delivery, nil
}

// attachment is the state of one call of Attach.
type attachment struct {
	client *Client
	job    protocol.JobID
	to     OutputOptions
	fail   context.CancelCauseFunc
	// attached is false if the leader does not treat the job as attached, as during an upgrade, or if it has ended.
	attached bool

	mu sync.Mutex
	// current is the task whose output is being copied. spools has the later tasks that would block until then.
	current int
	spools  map[int]*spoolReader
}

func hasCode(err error, code protocol.Code) bool {
	refusal, refused := errors.AsType[*protocol.Error](err)
	return refused && refusal.Code == code
}

func (a *attachment) needs(ctx context.Context, after string, wait time.Duration) (protocol.Attachment, error) {
	return fetch[protocol.Attachment](ctx, a.client, request{
		method: http.MethodGet, path: jobPath(a.job) + "/attachment", query: url.Values{"after": {after}}, wait: wait,
	})
}

func (a *attachment) begin(ctx context.Context, spec *protocol.JobSpec) (needs protocol.Attachment, err error) {
	if spec.Attach == nil {
		return needs, nil
	}
	needs, err = a.needs(ctx, "", 0)
	a.attached = err == nil
	if hasCode(err, protocol.Conflict) || hasCode(err, protocol.NotFound) {
		err = nil
	}
	return needs, err
}

// poll long-polls for what the tasks need, until the job ends. It never waits for the output's consumer, since the
// leader takes these requests as the sign that the client is still there.
func (a *attachment) poll(ctx context.Context, needs protocol.Attachment, wanted chan<- []protocol.InputPosition) {
	for err := error(nil); !hasCode(err, protocol.Conflict); needs, err = a.needs(ctx, needs.Version, pollWaits.Max) {
		for _, task := range needs.Blocked {
			err = cmp.Or(err, a.startSpool(ctx, task))
		}
		if err != nil {
			a.fail(err)
			return
		}
		select {
		case wanted <- needs.Wanted:
		case <-ctx.Done():
			return
		}
	}
}

// feed answers each attempt that wants stdin, as soon as there is some for it.
func (a *attachment) feed(ctx context.Context, stdin *stdinReader, spec *protocol.JobSpec,
	wanted <-chan []protocol.InputPosition,
) {
	var grown <-chan struct{}
	if stdin != nil {
		grown = stdin.grown
	}
	for waiting := []protocol.InputPosition(nil); ; {
		select {
		case waiting = <-wanted:
		case <-grown:
		case <-ctx.Done():
			return
		}
		size, _, err := stdin.progress()
		if err == nil && size > 0 && !spec.MayTakeStdin() {
			err = ErrNoStdin
		}
		if err == nil {
			waiting, err = a.send(ctx, stdin, waiting)
		}
		if err != nil {
			a.fail(err)
			return
		}
	}
}

// send sends stdin to each attempt that wants it, and returns the positions for which there is no data yet.
func (a *attachment) send(ctx context.Context, stdin *stdinReader, wanted []protocol.InputPosition,
) (waiting []protocol.InputPosition, err error) {
	for _, at := range wanted {
		chunk, err := stdin.chunk(at)
		if err == nil && len(chunk.Data) == 0 && !chunk.End {
			waiting = append(waiting, at)
		} else if err == nil {
			err = change(ctx, a.client, http.MethodPut, jobPath(a.job)+"/stdin", chunk)
		}
		if err != nil && !hasCode(err, protocol.Conflict) { // the job may have ended
			return nil, err
		}
	}
	return waiting, nil
}
