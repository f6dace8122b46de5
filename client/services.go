package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func servicePath(id protocol.JobID) string { return "/v1/services/" + id.String() }

// Services returns the services that have not ended, oldest first. Submit starts one, and Cancel ends it.
func (c *Client) Services(ctx context.Context) ([]protocol.Service, error) {
	return get[[]protocol.Service](ctx, c, "/v1/services", nil)
}

// Service returns one service with its replicas.
func (c *Client) Service(ctx context.Context, id protocol.JobID) (protocol.Service, error) {
	return get[protocol.Service](ctx, c, servicePath(id), nil)
}

// UpdateService begins a rolling update, to a job with the defaults of Submit. The service keeps its name.
func (c *Client) UpdateService(ctx context.Context, id protocol.JobID, spec protocol.JobSpec,
) (protocol.Service, error) {
	spec, err := withDefaults(spec)
	if err != nil {
		return protocol.Service{}, err
	}
	return send[protocol.Service](ctx, c, http.MethodPut, servicePath(id), spec)
}

// RollBack begins to replace the replicas of the last update by those of the revision before it.
func (c *Client) RollBack(ctx context.Context, id protocol.JobID) (protocol.Service, error) {
	return send[protocol.Service](ctx, c, http.MethodPost, servicePath(id)+"/rollback", noBody{})
}

// WaitUpdate returns a service once it is not being updated. It calls progress, if set, now and then until that.
func (c *Client) WaitUpdate(ctx context.Context, id protocol.JobID, progress func(protocol.Service),
) (protocol.Service, error) {
	for wait := pollWaits.First; ; wait = pollWaits.After(wait) {
		service, err := fetch[protocol.Service](ctx, c, request{method: http.MethodGet, path: servicePath(id), wait: wait})
		if err != nil || !service.Updating {
			return service, err
		}
		if progress != nil {
			progress(service)
		}
	}
}

// ScaleService changes a service's bounds or its target.
func (c *Client) ScaleService(ctx context.Context, id protocol.JobID, scale protocol.Scale) (protocol.Service, error) {
	return send[protocol.Service](ctx, c, http.MethodPost, servicePath(id)+"/scale", scale)
}

// Discover returns a service's healthy replicas, as soon as their Version is another than after, which may be empty.
func (c *Client) Discover(ctx context.Context, id protocol.JobID, after string) (protocol.Discovery, error) {
	r := request{method: http.MethodGet, path: servicePath(id) + "/backends", query: url.Values{"after": {after}}}
	// The polls stay short, so that the client soon fails over from a controller that hangs.
	r.wait = 2 * time.Second
	for {
		if found, err := fetch[protocol.Discovery](ctx, c, r); err != nil || found.Version != after {
			return found, err
		}
	}
}

// ServiceLoad returns a service's load, its forecast, and its history for the time since before now.
func (c *Client) ServiceLoad(ctx context.Context, id protocol.JobID, since time.Duration,
) (protocol.ServiceLoad, error) {
	query := url.Values{"since_s": {strconv.FormatFloat(since.Seconds(), 'f', -1, 64)}}
	return get[protocol.ServiceLoad](ctx, c, jobPath(id)+"/load", query)
}
