package client

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/heporcloud/hepor/protocol"
)

// OutputOptions say where a task's output goes.
type OutputOptions struct {
	Stdout, Stderr io.Writer
	// Follow goes on until the task has ended.
	Follow bool
	// Waiting, if set, is told now and then why the task has not started.
	Waiting func(reason string)
	// Restarted, if set, is told when the output starts afresh because the task is being run again.
	Restarted func(host protocol.HostName)
	// Cut, if set, is told of a stream that has reached protocol.MaxOutput, and lost the rest.
	Cut func(stream protocol.Stream)
}

// Output copies what a task has printed, each byte once, whichever controllers fail meanwhile. Tasks count from 0.
func (c *Client) Output(ctx context.Context, id protocol.JobID, task int, to OutputOptions) error {
	var at protocol.OutputPosition
	r := request{method: http.MethodGet, path: fmt.Sprintf("%s/tasks/%d/output", jobPath(id), task)}
	for wait := firstPoll; ; wait = nextPoll(wait) {
		r.query = parameters(map[string]string{
			"attempt": number(at.Attempt), "stdout": number(at.Stdout), "stderr": number(at.Stderr),
		})
		if to.Follow {
			r.wait = wait
		}
		part, err := fetch[protocol.Output](ctx, c, r)
		if err == nil {
			err = to.deliver(&part, at)
		}
		if err != nil || !part.More && (part.State.Ended() || !to.Follow) {
			return err
		}
		at = part.Next
	}
}

func (to *OutputOptions) deliver(part *protocol.Output, after protocol.OutputPosition) error {
	if after.Attempt != 0 && part.Next.Attempt != after.Attempt && !part.Moved && to.Restarted != nil {
		to.Restarted(part.Host)
	}
	if part.Waiting != "" && to.Waiting != nil {
		to.Waiting(part.Waiting)
	}
	if err := write(to.Stdout, part.Stdout); err != nil {
		return err
	}
	if err := write(to.Stderr, part.Stderr); err != nil {
		return err
	}
	to.tellCut(protocol.Stdout, after.Stdout, part.Next.Stdout)
	to.tellCut(protocol.Stderr, after.Stderr, part.Next.Stderr)
	return nil
}

func (to *OutputOptions) tellCut(stream protocol.Stream, from, until protocol.Bytes) {
	if from < protocol.MaxOutput && until >= protocol.MaxOutput && to.Cut != nil {
		to.Cut(stream)
	}
}

func write(to io.Writer, data []byte) (err error) {
	if to != nil && len(data) > 0 {
		_, err = to.Write(data)
	}
	return err
}
