package client

import (
	"context"
	"net/http"

	"github.com/heporcloud/hepor/protocol"
)

// Allocation returns the hosts of the caller's own attended job once all of them take steps. Meanwhile it tells
// waiting, now and then, why the job has not started. If the job ends first, the error has the code Conflict.
func (c *Client) Allocation(ctx context.Context, id protocol.JobID, waiting func(reason string),
) (protocol.Allocation, error) {
	for wait := firstPoll; ; wait = nextPoll(wait) {
		allocation, err := fetch[protocol.Allocation](ctx, c,
			request{method: http.MethodGet, path: jobPath(id) + "/allocation", wait: wait})
		if err != nil || allocation.Ready(0) {
			return allocation, err
		}
		if allocation.Waiting != "" && waiting != nil {
			waiting(allocation.Waiting)
		}
	}
}

// LiveTasks returns which of a job's tasks wait, and where the others run.
func (c *Client) LiveTasks(ctx context.Context, id protocol.JobID) (protocol.LiveTasks, error) {
	return get[protocol.LiveTasks](ctx, c, jobPath(id)+"/live-tasks", nil)
}
