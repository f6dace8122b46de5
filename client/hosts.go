package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/heporcloud/hepor/protocol"
)

func hostPath(name protocol.HostName) string { return "/v1/hosts/" + url.PathEscape(string(name)) }

// Hosts returns all hosts, in the order in which they were added.
func (c *Client) Hosts(ctx context.Context) ([]protocol.Host, error) {
	return get[[]protocol.Host](ctx, c, "/v1/hosts", nil)
}

// Host returns one host.
func (c *Client) Host(ctx context.Context, name protocol.HostName) (protocol.Host, error) {
	return get[protocol.Host](ctx, c, hostPath(name), nil)
}

// WatchHost calls done with the host at once, whenever its Revision changes, and periodically. It returns the host when
// done returns true.
func (c *Client) WatchHost(ctx context.Context, name protocol.HostName, done func(protocol.Host) bool,
) (protocol.Host, error) {
	host, err := c.Host(ctx, name)
	for wait := pollWaits.First; err == nil && !done(host); wait = pollWaits.After(wait) {
		next, failure := fetch[protocol.Host](ctx, c, request{
			method: http.MethodGet, path: hostPath(name), query: url.Values{"seen": {host.Revision}}, wait: wait,
		})
		err = failure
		if err == nil {
			host = next
		}
	}
	return host, err
}

// ConfigureHosts adds hosts or replaces their configuration, all of them or none.
func (c *Client) ConfigureHosts(ctx context.Context, hosts ...protocol.HostSetup) error {
	return change(ctx, c, http.MethodPost, "/v1/hosts", hosts)
}

// RemoveHost forgets a host and cuts its agent off.
func (c *Client) RemoveHost(ctx context.Context, name protocol.HostName) error {
	return change(ctx, c, http.MethodDelete, hostPath(name), noBody{})
}

// Hold stops Hepor from switching a host by itself. It does not wait for the host to reach the hold's goal.
func (c *Client) Hold(ctx context.Context, name protocol.HostName, hold protocol.HoldRequest) error {
	return change(ctx, c, http.MethodPut, hostPath(name)+"/hold", hold)
}

// Release ends a host's hold, and leaves any drain or fault.
func (c *Client) Release(ctx context.Context, name protocol.HostName) error {
	return change(ctx, c, http.MethodDelete, hostPath(name)+"/hold", noBody{})
}

// Drain keeps new work off a host.
func (c *Client) Drain(ctx context.Context, name protocol.HostName, cause string) error {
	return change(ctx, c, http.MethodPost, hostPath(name)+"/drain", protocol.Cause{Cause: cause})
}

// Resume ends a host's hold, drain and fault.
func (c *Client) Resume(ctx context.Context, name protocol.HostName) error {
	return change(ctx, c, http.MethodPost, hostPath(name)+"/resume", noBody{})
}

// ConfirmDead declares that nothing runs on a silent host, so that its tasks are run again elsewhere.
func (c *Client) ConfirmDead(ctx context.Context, name protocol.HostName) error {
	return change(ctx, c, http.MethodPost, hostPath(name)+"/confirm-dead", noBody{})
}

// StartTest has an empty host put to sleep and woken again. The result appears in its Test.
func (c *Client) StartTest(ctx context.Context, name protocol.HostName) error {
	return change(ctx, c, http.MethodPost, hostPath(name)+"/test", noBody{})
}

// Fit learns a host's power curve from the watts that have been measured so far.
func (c *Client) Fit(ctx context.Context, name protocol.HostName) (protocol.CurveFit, error) {
	return send[protocol.CurveFit](ctx, c, http.MethodPost, hostPath(name)+"/fit", noBody{})
}

// WakeAll holds every host on, for a time or with zero until each is resumed.
func (c *Client) WakeAll(ctx context.Context, span protocol.Duration) error {
	return change(ctx, c, http.MethodPost, "/v1/power/wake-all", protocol.WakeAllRequest{For: span})
}

// Freeze stops Hepor from switching hosts by itself.
func (c *Client) Freeze(ctx context.Context, cause string) error {
	return change(ctx, c, http.MethodPut, "/v1/power/freeze", protocol.Cause{Cause: cause})
}

// Thaw ends a freeze.
func (c *Client) Thaw(ctx context.Context) error {
	return change(ctx, c, http.MethodDelete, "/v1/power/freeze", noBody{})
}
