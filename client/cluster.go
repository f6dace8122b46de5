package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Status returns a summary of the cluster.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	return get[protocol.Status](ctx, c, "/v1/status", nil)
}

// Settings returns the cluster's policies.
func (c *Client) Settings(ctx context.Context) (protocol.Settings, error) {
	return get[protocol.Settings](ctx, c, "/v1/settings", nil)
}

// SetSettings replaces all of the cluster's policies.
func (c *Client) SetSettings(ctx context.Context, settings protocol.Settings) error {
	return change(ctx, c, http.MethodPut, "/v1/settings", settings)
}

// EventQuery selects events. Zero fields do not restrict it, except that the audit log comes only if asked for by Kind.
type EventQuery struct {
	Kind  protocol.EventKind
	User  protocol.UserName
	Host  protocol.HostName
	Job   protocol.JobID
	Since time.Time
	// After admits only higher serials.
	After uint64
	Limit int
}

// Events returns events, newest first.
func (c *Client) Events(ctx context.Context, query EventQuery) ([]protocol.LoggedEvent, error) {
	return pages(query.Limit, func(last *protocol.LoggedEvent, size int) ([]protocol.LoggedEvent, error) {
		return get[[]protocol.LoggedEvent](ctx, c, "/v1/events", parameters(map[string]string{
			"kind": string(query.Kind), "user": string(query.User), "host": string(query.Host),
			"since": timeParameter(query.Since), "after": number(query.After),
			"job": number(query.Job), "before": number(last.Serial), "limit": number(size),
		}))
	})
}

// Members returns the condition of each controller. It works without a leader.
func (c *Client) Members(ctx context.Context) ([]protocol.Member, error) {
	return get[[]protocol.Member](ctx, c, "/v1/controllers", nil)
}

// RemoveMember takes a controller out of the cluster for good.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	return change(ctx, c, http.MethodDelete, "/v1/controllers/"+url.PathEscape(name), noBody{})
}

// Transfer hands leadership to the named controller, or with no name to any other.
func (c *Client) Transfer(ctx context.Context, name string) error {
	return change(ctx, c, http.MethodPost, "/v1/controllers/transfer", protocol.TransferRequest{To: name})
}

// Backup streams the cluster's state and history. After an error, what was written is of no use.
func (c *Client) Backup(ctx context.Context, to io.Writer) error {
	r := request{method: http.MethodGet, path: "/v1/backup", stream: true}
	return c.exchange(ctx, r, func(body io.Reader) error {
		if _, err := io.Copy(to, body); err != nil {
			return protocol.Internal.Errorf("the backup broke off: %v", err) // a retry would write it twice
		}
		return nil
	})
}
