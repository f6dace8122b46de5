package controller

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// outputService holds what tasks print: the replicated files, and the relay for attached jobs. It implements
// core.Output.
type outputService struct {
	files    *output.Store
	replicas *output.Replicas
	relay    *attached.Relay
	// changed wakes the requests that wait for output.
	changed func()
}

func openOutput(f *folder, r *replica, peers func() []output.Peer) (*outputService, error) {
	files, err := output.Open(f.path(outputFolder), f.config.Retention.Output, r.mayBeLive)
	if err != nil {
		return nil, err
	}
	return &outputService{
		files: files, replicas: output.Replicate(files, peers), relay: attached.New(r.changes.notify, time.Now),
		changed: r.changes.notify,
	}, nil
}

// ReadOutput implements core.Output.
func (o *outputService) ReadOutput(ctx context.Context, id core.OutputID, offset, limit protocol.Bytes,
) ([]byte, error) {
	data, err := o.replicas.Read(ctx, id, offset, limit)
	if err != nil {
		return nil, toWireError(err)
	}
	return data, nil
}

// OutputEnd implements core.Output.
func (o *outputService) OutputEnd(id core.OutputID) core.OutputEnd { return o.replicas.End(id) }

// RecoverOutput implements core.Output.
func (o *outputService) RecoverOutput(ctx context.Context, id core.OutputID) {
	o.replicas.Recover(ctx, id)
}

// Relay implements core.Output.
func (o *outputService) Relay() *attached.Relay { return o.relay }

// store writes a chunk to a majority, or records the loss that it reports. It returns wire.OutputAck.Held.
func (o *outputService) store(ctx context.Context, id core.OutputID, chunk wire.OutputChunk) (protocol.Bytes, error) {
	switch {
	case id.Stream != protocol.Stdout && id.Stream != protocol.Stderr:
		return 0, protocol.Invalid.Errorf("%.50q is neither stdout nor stderr", id.Stream)
	case chunk.Loss == protocol.LossLimit || chunk.Loss == protocol.LossHostDisk:
		return chunk.Offset, o.replicas.RecordLoss(ctx, id, chunk.Loss)
	case chunk.Loss == protocol.LossMissing:
		return chunk.Offset, o.replicas.Require(ctx, id, chunk.Offset)
	default:
		return o.replicas.Write(ctx, output.Piece{OutputID: id, Offset: chunk.Offset, Data: chunk.Data})
	}
}
