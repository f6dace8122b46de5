package output

import (
	"context"
	"errors"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// Require records a loss unless the stream is stored up to end, before which its host has nothing left to send.
func (r *Replicas) Require(ctx context.Context, id core.OutputID, end protocol.Bytes) error {
	end = min(end, protocol.MaxOutput-1) // at the limit, Write would record that as the cause
	held, err := r.Write(ctx, Piece{OutputID: id, Offset: end})
	switch {
	case errors.Is(err, ErrCut): // it has its cause already
		return nil
	case err != nil || held >= end:
		return err
	default:
		return r.RecordLoss(ctx, id, protocol.LossMissing)
	}
}
