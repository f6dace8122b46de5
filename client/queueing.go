package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/heporcloud/hepor/protocol"
)

const maintenancePath = "/v1/maintenance"

// Update changes a job's time limit, priority or hold, and returns the job as it then is.
func (c *Client) Update(ctx context.Context, id protocol.JobID, update protocol.JobUpdate) (protocol.Job, error) {
	return send[protocol.Job](ctx, c, http.MethodPatch, jobPath(id), update)
}

// CancelTasks is Cancel for the tasks with these indexes, or for all if there are none. A gang ends as a whole.
func (c *Client) CancelTasks(ctx context.Context, id protocol.JobID, indexes protocol.Array) (protocol.Job, error) {
	return send[protocol.Job](ctx, c, http.MethodPost, jobPath(id)+"/cancel", protocol.Cancellation{Tasks: indexes})
}

// Shares returns what each user holds and has used, by name.
func (c *Client) Shares(ctx context.Context) ([]protocol.UserShare, error) {
	return get[[]protocol.UserShare](ctx, c, "/v1/shares", nil)
}

// Maintenance returns the windows that have not ended, in the order in which they were planned.
func (c *Client) Maintenance(ctx context.Context) ([]protocol.MaintenanceWindow, error) {
	return get[[]protocol.MaintenanceWindow](ctx, c, maintenancePath, nil)
}

// AddMaintenance plans a window, and returns what Maintenance then would.
func (c *Client) AddMaintenance(ctx context.Context, w protocol.MaintenanceWindow,
) ([]protocol.MaintenanceWindow, error) {
	return send[[]protocol.MaintenanceWindow](ctx, c, http.MethodPost, maintenancePath, w)
}

// RemoveMaintenance calls a window off or ends it early, and returns what Maintenance then would.
func (c *Client) RemoveMaintenance(ctx context.Context, id int) ([]protocol.MaintenanceWindow, error) {
	return send[[]protocol.MaintenanceWindow](ctx, c, http.MethodDelete, maintenancePath+"/"+strconv.Itoa(id), noBody{})
}
