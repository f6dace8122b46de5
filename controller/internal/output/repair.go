package output

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

const (
	scrubEvery = 24 * time.Hour
	// repairTimeout lets a reader have its answer before its client gives up, though a peer hangs.
	repairTimeout = 4 * time.Second
)

// everyPeer runs work for all peers at once, and returns when it has ended for each.
func (r *Replicas) everyPeer(ctx context.Context, work func(context.Context, Peer)) {
	ctx, cancel := context.WithTimeout(ctx, repairTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, peer := range r.peers() {
		all.Go(func() { work(ctx, peer) })
	}
	all.Wait()
}

// readIntact reads the local copy, and first repairs the block at offset if that is damaged.
func (r *Replicas) readIntact(ctx context.Context, id core.OutputID, offset, limit protocol.Bytes) ([]byte, error) {
	data, _, err := r.local.Read(id, offset, limit)
	if !errors.Is(err, errDamaged) {
		return data, err
	}
	ctx, repaired := context.WithCancel(ctx)
	defer repaired()
	r.everyPeer(ctx, func(ctx context.Context, peer Peer) {
		piece, _, err := peer.Read(ctx, Copy{OutputID: id, Size: offset - offset%blockSize})
		if err != nil {
			return
		}
		_ = r.local.with(id, func(f *file) error { // the read below reports a block that stays damaged
			intact, err := f.repair(int(offset/blockSize), piece.Data, piece.Verified)
			if intact {
				repaired()
			}
			return err
		})
	})
	data, _, err = r.local.Read(id, offset, limit)
	return data, err
}

// Recover implements core.Core.RecoverOutput.
func (r *Replicas) Recover(ctx context.Context, id core.OutputID) {
	r.everyPeer(ctx, func(ctx context.Context, peer Peer) {
		_ = r.pull(ctx, peer, id) // the reader is told of what stays missing
	})
}

// scrub verifies and repairs every copy, so that damage which nobody reads does not pile up on all controllers.
func (r *Replicas) scrub(ctx context.Context) error {
	copies, err := r.local.List()
	if err != nil {
		return err
	}
	var damaged []error
	for _, stored := range copies {
		for offset := protocol.Bytes(0); ctx.Err() == nil; {
			data, err := r.readIntact(ctx, stored.OutputID, offset, protocol.MiB)
			if errors.Is(err, errDamaged) {
				damaged = append(damaged, fmt.Errorf("job %d at byte %d: %w", stored.Job, offset, err))
				offset += blockSize
				continue
			}
			offset += protocol.Bytes(len(data))
			if len(data) == 0 {
				break
			}
		}
	}
	return errors.Join(damaged[:min(len(damaged), 10)]...)
}
