package controller

import (
	"context"
	"fmt"

	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// OutputEnd implements core.Output.
func (n *node) OutputEnd(id core.OutputID) core.OutputEnd { return n.replicas.End(id) }

// RecoverOutput implements core.Output.
func (n *node) RecoverOutput(ctx context.Context, id core.OutputID) { n.replicas.Recover(ctx, id) }

// Relay implements core.Output.
func (n *node) Relay() *attached.Relay { return n.relay }

// output stores a chunk. For an attached job it offers the client whatever cannot be stored.
func (t *term) output(ctx context.Context, host protocol.HostName, chunk wire.OutputChunk) wire.OutputAck {
	found, err := t.onHost(ctx, host, chunk.Attempt)
	if err != nil {
		return wire.OutputAck{Error: onTheWire(err)}
	}
	id := core.OutputID{Job: found.job, Attempt: chunk.Attempt, Stream: chunk.Stream}
	held, err := t.store(ctx, id, chunk)
	refusal := onTheWire(err)
	// Such a job's agent deletes what is acknowledged, and so cannot go back to fill a gap.
	unstored := refusal == nil && held < chunk.Offset ||
		refusal != nil && refusal.Code != protocol.Unavailable && refusal.Code != protocol.Invalid
	if found.Spec.Attach != nil && unstored && protocol.Bytes(len(chunk.Data)) <= protocol.MaxChunk {
		held, err = t.node.relay.OfferOutput(ctx, found.job,
			attached.Offer{OutputChunk: chunk, Task: found.task, Stopping: found.stopping})
	} else if err == nil {
		t.node.changes.fire()
	}
	if err != nil {
		return wire.OutputAck{Error: onTheWire(fmt.Errorf("store output: %w", err))}
	}
	return wire.OutputAck{Held: held}
}

func (t *term) store(ctx context.Context, id core.OutputID, chunk wire.OutputChunk) (protocol.Bytes, error) {
	switch {
	case id.Stream != protocol.Stdout && id.Stream != protocol.Stderr:
		return 0, protocol.Invalid.Errorf("%.50q is neither stdout nor stderr", id.Stream)
	case chunk.Loss == protocol.LossLimit || chunk.Loss == protocol.LossHostDisk:
		return chunk.Offset, t.node.replicas.RecordLoss(ctx, id, chunk.Loss)
	default:
		return t.node.replicas.Write(ctx, output.Piece{OutputID: id, Offset: chunk.Offset, Data: chunk.Data})
	}
}

func (t *term) input(ctx context.Context, host protocol.HostName, at protocol.InputPosition) wire.InputReply {
	found, err := t.onHost(ctx, host, at.Attempt)
	if err != nil {
		return wire.InputReply{Error: onTheWire(err)}
	}
	if found.Spec.Attach == nil || !found.Spec.Attach.Stdin {
		return wire.InputReply{Error: protocol.Invalid.Errorf("job %d has no stdin", found.job)}
	}
	chunk, err := t.node.relay.TakeInput(found.job, at, func() {
		_ = send(t.node, wire.TopicInputReady, host, at) // the agent also asks again by itself
	})
	return wire.InputReply{Chunk: chunk, Error: onTheWire(err)}
}
