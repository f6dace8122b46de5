package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/heporcloud/hepor/protocol"
)

// Quote returns the contracts that the cluster offers for a job. They hold no capacity until one is accepted.
func (c *Client) Quote(ctx context.Context, spec protocol.JobSpec) (protocol.Quote, error) {
	spec, err := withDefaults(spec)
	if err != nil {
		return protocol.Quote{}, err
	}
	return send[protocol.Quote](ctx, c, http.MethodPost, "/v1/quotes", spec)
}

// Quotes returns the caller's open quotes, or an administrator everybody's, newest first.
func (c *Client) Quotes(ctx context.Context) ([]protocol.Quote, error) {
	return get[[]protocol.Quote](ctx, c, "/v1/quotes", nil)
}

// Accept books a contract and submits its job, exactly once however often it is called. The refusal of a stale offer
// carries a fresh quote, if one could be made.
func (c *Client) Accept(ctx context.Context, id protocol.ContractID) (protocol.JobID, error) {
	path := "/v1/contracts/" + url.PathEscape(string(id)) + "/accept"
	accepted, err := send[protocol.Acceptance](ctx, c, http.MethodPost, path, noBody{})
	return accepted.Job, err
}
