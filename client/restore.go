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

// ResumeJobs releases all jobs that a restore has held.
func (c *Client) ResumeJobs(ctx context.Context) error {
	return change(ctx, c, http.MethodPost, "/v1/restore/resume-jobs", noBody{})
}
