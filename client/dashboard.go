package client

import (
	"context"
	"net/http"

	"github.com/heporcloud/hepor/protocol"
)

// SignInLink makes a link that signs one browser in to the dashboard as the client's user.
func (c *Client) SignInLink(ctx context.Context) (protocol.SignInLink, error) {
	return send[protocol.SignInLink](ctx, c, http.MethodPost, "/v1/dashboard/links", nothing{})
}
