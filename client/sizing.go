package client

import (
	"context"

	"github.com/heporcloud/hepor/protocol"
)

// SizeAdvice returns the jobs that ask for too much or too little, those with most energy at stake first.
func (c *Client) SizeAdvice(ctx context.Context) ([]protocol.SizeAdvice, error) {
	return get[[]protocol.SizeAdvice](ctx, c, "/v1/advice", nil)
}
