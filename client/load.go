package client

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// ServiceLoad returns a service's load, its forecast, and its history for the time since before now.
func (c *Client) ServiceLoad(ctx context.Context, id protocol.JobID, since time.Duration,
) (protocol.ServiceLoad, error) {
	query := url.Values{"since_s": {strconv.FormatFloat(since.Seconds(), 'f', -1, 64)}}
	return get[protocol.ServiceLoad](ctx, c, jobPath(id)+"/load", query)
}
