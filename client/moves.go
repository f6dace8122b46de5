package client

import (
	"context"
	"fmt"
	"net/http"

	"github.com/heporcloud/hepor/protocol"
)

// Migrate begins to move a running task to a host, or with none named to the one where it would cost least.
func (c *Client) Migrate(ctx context.Context, id protocol.JobID, task int, to protocol.HostName,
) (protocol.TaskMove, error) {
	path := fmt.Sprintf("%s/tasks/%d/migrate", jobPath(id), task)
	return send[protocol.TaskMove](ctx, c, http.MethodPost, path, protocol.MoveRequest{To: to})
}

// WaitMove returns the move to an attempt once it is done or has failed.
func (c *Client) WaitMove(ctx context.Context, id protocol.JobID, to protocol.AttemptID) (protocol.TaskMove, error) {
	path := fmt.Sprintf("%s/moves/%d", jobPath(id), to)
	for wait := pollWaits.First; ; wait = pollWaits.After(wait) {
		move, err := fetch[protocol.TaskMove](ctx, c, request{method: http.MethodGet, path: path, wait: wait})
		if err != nil || move.State != protocol.Moving {
			return move, err
		}
	}
}

// HostTasks returns the tasks on a host, and says which of them a drain cannot move.
func (c *Client) HostTasks(ctx context.Context, name protocol.HostName) ([]protocol.HostTask, error) {
	return get[[]protocol.HostTask](ctx, c, hostPath(name)+"/tasks", nil)
}
