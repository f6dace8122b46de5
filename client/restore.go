package client

import (
	"context"
	"net/http"

	"github.com/heporcloud/hepor/protocol"
)

// RestoreStatus returns what the last restore has left for an administrator to decide.
func (c *Client) RestoreStatus(ctx context.Context) (protocol.RestoreStatus, error) {
	return get[protocol.RestoreStatus](ctx, c, "/v1/restore", nil)
}

// ResumeAccess lets in again the tokens and logins that a restore has suspended.
func (c *Client) ResumeAccess(ctx context.Context) error {
	return change(ctx, c, http.MethodPost, "/v1/restore/resume-access", noBody{})
}

// ResumeJobs ends all holds of a restore. A job that had a hold of its own keeps that.
func (c *Client) ResumeJobs(ctx context.Context) error {
	return change(ctx, c, http.MethodPost, "/v1/restore/resume-jobs", noBody{})
}

// MarkDone ends the waiting tasks of a job that a restore has held as succeeded, without running them: those with these
// indexes, or all if there are none.
func (c *Client) MarkDone(ctx context.Context, id protocol.JobID, indexes protocol.Array) (protocol.Job, error) {
	path := "/v1/restore/jobs/" + id.String() + "/done"
	return send[protocol.Job](ctx, c, http.MethodPost, path, protocol.Completion{Tasks: indexes})
}
