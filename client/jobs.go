package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// How long the controller holds a request that waits for a change. The first is short, so that the caller soon hears
// why it waits; the longest bounds the time until a controller that hangs is noticed.
const (
	firstPoll   = 250 * time.Millisecond
	longestPoll = 4 * time.Second
)

func nextPoll(last time.Duration) time.Duration { return min(2*last, longestPoll) }

func jobPath(id protocol.JobID) string { return "/v1/jobs/" + id.String() }

// Submit adds a job, exactly once however often it has to retry. A job without an Arch gets this program's.
func (c *Client) Submit(ctx context.Context, spec protocol.JobSpec) (protocol.JobID, error) {
	return c.SubmitOnce(ctx, spec, rand.Text())
}

// SubmitOnce is Submit with the caller's idempotency key: a repeat with the same key returns the first job.
func (c *Client) SubmitOnce(ctx context.Context, spec protocol.JobSpec, key string) (protocol.JobID, error) {
	spec, err := completed(spec)
	if err != nil {
		return 0, err
	}
	body, err := json.Marshal(spec)
	if err != nil {
		return 0, err
	}
	submitted, err := fetch[protocol.Submitted](ctx, c,
		request{method: http.MethodPost, path: "/v1/jobs", body: body, key: key})
	return submitted.ID, err
}

// completed fills in a job's defaults for this program's architecture. It checks the job before the controller does,
// since JSON would quietly replace text that is not UTF-8.
func completed(spec protocol.JobSpec) (protocol.JobSpec, error) {
	spec = spec.WithDefaults(protocol.Arch(runtime.GOARCH))
	return spec, spec.Validate()
}

// JobQuery selects jobs. Zero fields do not restrict it.
type JobQuery struct {
	// All includes jobs that have ended, and so does a State that is final.
	All   bool
	User  protocol.UserName
	State protocol.JobState
	Name  string
	Limit int
}

// Jobs returns jobs, newest first.
func (c *Client) Jobs(ctx context.Context, query JobQuery) ([]protocol.Job, error) {
	return pages(query.Limit, func(last *protocol.Job, size int) ([]protocol.Job, error) {
		values := parameters(map[string]string{
			"all": strconv.FormatBool(query.All), "user": string(query.User), "state": string(query.State),
			"before": last.ID.String(), "limit": strconv.Itoa(size),
		})
		if query.Name != "" { // "false" and "0" are names too
			values.Set("name", query.Name)
		}
		return get[[]protocol.Job](ctx, c, "/v1/jobs", values)
	})
}

// pages collects up to limit items, or all if it is zero. The first page follows the zero item.
func pages[T any](limit int, page func(last *T, size int) ([]T, error)) ([]T, error) {
	const pageSize = 1000
	all, last := []T{}, new(T)
	for {
		size := pageSize
		if limit > 0 {
			size = min(size, limit-len(all))
		}
		items, err := page(last, size)
		if all = append(all, items...); err != nil || len(items) < size || len(all) == limit {
			return all, err
		}
		last = &all[len(all)-1]
	}
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id protocol.JobID) (protocol.Job, error) {
	return get[protocol.Job](ctx, c, jobPath(id), nil)
}

// Wait returns a job once it has ended. Meanwhile it shows the job to watch, which may be nil, now and then.
func (c *Client) Wait(ctx context.Context, id protocol.JobID, watch func(protocol.Job)) (protocol.Job, error) {
	for wait := firstPoll; ; wait = nextPoll(wait) {
		job, err := fetch[protocol.Job](ctx, c, request{method: http.MethodGet, path: jobPath(id), wait: wait})
		if err != nil || job.State.Ended() {
			return job, err
		}
		if watch != nil {
			watch(job)
		}
	}
}

// Cancel asks for a job's end, and returns it as it then is. For a job that has ended it changes nothing.
func (c *Client) Cancel(ctx context.Context, id protocol.JobID) (protocol.Job, error) {
	return send[protocol.Job](ctx, c, http.MethodPost, jobPath(id)+"/cancel", nothing{})
}

// Explain says why a job waits, or why it ran where it did.
func (c *Client) Explain(ctx context.Context, id protocol.JobID) (protocol.Explanation, error) {
	return get[protocol.Explanation](ctx, c, jobPath(id)+"/explanation", nil)
}

// Receipt returns what a job has used so far.
func (c *Client) Receipt(ctx context.Context, id protocol.JobID) (protocol.Receipt, error) {
	return get[protocol.Receipt](ctx, c, jobPath(id)+"/receipt", nil)
}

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
			"attempt": strconv.FormatUint(uint64(at.Attempt), 10),
			"stdout":  strconv.FormatInt(int64(at.Stdout), 10), "stderr": strconv.FormatInt(int64(at.Stderr), 10),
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
