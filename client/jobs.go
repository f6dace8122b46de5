package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"runtime"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// pollWaits is how long the controller holds a request that waits for a change. The first is short, so that the caller
// soon learns why it waits; the longest bounds the time until a controller that hangs is noticed.
var pollWaits = backoff.Policy{First: 250 * time.Millisecond, Max: 4 * time.Second}

func jobPath(id protocol.JobID) string { return "/v1/jobs/" + id.String() }

// Submit adds a job, exactly once however often it has to retry. A job without an Arch gets this program's.
func (c *Client) Submit(ctx context.Context, spec protocol.JobSpec) (protocol.JobID, error) {
	return c.SubmitOnce(ctx, spec, rand.Text())
}

// SubmitOnce is Submit with the caller's idempotency key: a repeat with the same key returns the first job.
func (c *Client) SubmitOnce(ctx context.Context, spec protocol.JobSpec, key string) (protocol.JobID, error) {
	spec, err := withDefaults(spec)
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

// withDefaults fills in a job's defaults for this program's architecture. It checks the job before the controller does,
// since JSON would quietly replace text that is not UTF-8.
func withDefaults(spec protocol.JobSpec) (protocol.JobSpec, error) {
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
		return get[[]protocol.Job](ctx, c, "/v1/jobs", parameters(map[string]string{
			"all": strconv.FormatBool(query.All), "user": string(query.User), "state": string(query.State),
			"name": query.Name, "before": number(last.ID), "limit": number(size),
		}))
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
		all = append(all, items...)
		if err != nil || len(items) < size || len(all) == limit {
			return all, err
		}
		last = &all[len(all)-1]
	}
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, id protocol.JobID) (protocol.Job, error) {
	return get[protocol.Job](ctx, c, jobPath(id), nil)
}

// Wait returns a job once it has ended. Until then it calls watch, which may be nil, after each poll.
func (c *Client) Wait(ctx context.Context, id protocol.JobID, watch func(protocol.Job)) (protocol.Job, error) {
	for wait := pollWaits.First; ; wait = pollWaits.After(wait) {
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
	return send[protocol.Job](ctx, c, http.MethodPost, jobPath(id)+"/cancel", noBody{})
}

// Explain says why a job waits, or why it ran where it did.
func (c *Client) Explain(ctx context.Context, id protocol.JobID) (protocol.Explanation, error) {
	return get[protocol.Explanation](ctx, c, jobPath(id)+"/explanation", nil)
}

// Receipt returns what a job has used so far.
func (c *Client) Receipt(ctx context.Context, id protocol.JobID) (protocol.Receipt, error) {
	return get[protocol.Receipt](ctx, c, jobPath(id)+"/receipt", nil)
}

// Allocation returns the hosts of the caller's own attended job once all of them take steps. Until then it calls
// waiting periodically with why the job has not started. If the job ends first, the error has the code Conflict.
func (c *Client) Allocation(ctx context.Context, id protocol.JobID, waiting func(protocol.WaitReason),
) (protocol.Allocation, error) {
	for wait := pollWaits.First; ; wait = pollWaits.After(wait) {
		allocation, err := fetch[protocol.Allocation](ctx, c,
			request{method: http.MethodGet, path: jobPath(id) + "/allocation", wait: wait})
		if err != nil || allocation.Ready(0) {
			return allocation, err
		}
		if allocation.Waiting != "" && waiting != nil {
			waiting(allocation.WaitReason)
		}
	}
}

// LiveTasks returns which of a job's tasks wait, and where the others run.
func (c *Client) LiveTasks(ctx context.Context, id protocol.JobID) (protocol.LiveTasks, error) {
	return get[protocol.LiveTasks](ctx, c, jobPath(id)+"/live-tasks", nil)
}
