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

// Peer is another controller's store.
type Peer interface {
	// Append calls Store.Mirror.
	Append(ctx context.Context, piece Piece) (protocol.Bytes, error)
	// Read calls Store.Serve.
	Read(ctx context.Context, from Copy) (Piece, protocol.Bytes, error)
	List(ctx context.Context) ([]Copy, error)
}

// Piece is part of a stream.
type Piece struct {
	core.OutputID
	Offset protocol.Bytes `json:"offset"`
	Data   []byte         `json:"data"`
	// Loss is that of the whole stream. Controllers of release 1 ignore it.
	Loss protocol.LossCause `json:"loss,omitempty"`
	// Verified is set if the sender has checked Data against its checksums, of which release 1 has none.
	Verified bool `json:"verified,omitempty"`
}

// after returns the part of the piece that continues a copy of this size.
func (p Piece) after(size protocol.Bytes) []byte {
	if p.Offset < 0 || p.Offset > size {
		return nil
	}
	return p.Data[min(size-p.Offset, protocol.Bytes(len(p.Data))):]
}

const (
	// requestTimeout bounds the work for one request.
	requestTimeout = 15 * time.Second
	maxKnown       = 100_000
)

// Replicas is a store together with those of the other controllers.
type Replicas struct {
	local *Store
	// peers returns the other voters.
	peers func() []Peer

	mu sync.Mutex
	// known is not nil while this controller leads. It holds the streams whose local copy has caught up in that time:
	// as every later piece passes through here, reading them needs no peer.
	known map[core.OutputID]bool
	// soleWriterFrom is when the writes that an earlier leader had begun have all timed out.
	soleWriterFrom time.Time

	// scrubbed belongs to the caller of Repair.
	scrubbed time.Time
}

// Replicate joins a store to its peers.
func Replicate(local *Store, peers func() []Peer) *Replicas {
	return &Replicas{local: local, peers: peers}
}

// Lead says whether this controller is now the only one that calls Write.
func (r *Replicas) Lead(leads bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = nil
	if leads {
		r.known, r.soleWriterFrom = map[core.OutputID]bool{}, time.Now().Add(2*requestTimeout)
	}
}

// Write stores a piece, and returns wire.OutputAck.Held. At a limit it records the loss, and fails with ErrCut from
// then on.
func (r *Replicas) Write(ctx context.Context, piece Piece) (protocol.Bytes, error) {
	if piece.Offset < 0 || protocol.Bytes(len(piece.Data)) > protocol.MaxChunk {
		return 0, protocol.TooLarge.Errorf("output comes in chunks of up to %v", protocol.MaxChunk)
	}
	if piece.Offset >= protocol.MaxOutput {
		return 0, r.cut(ctx, piece.OutputID, protocol.LossLimit)
	}
	piece.Data = piece.Data[:min(protocol.Bytes(len(piece.Data)), protocol.MaxOutput-piece.Offset)]
	held, err := r.store(piece)
	if err == nil && held < piece.Offset || errors.Is(err, errFull) {
		err = r.catchUp(ctx, piece.OutputID)
		if err == nil {
			held, err = r.store(piece)
		}
	}
	if errors.Is(err, errFull) {
		err = r.cut(ctx, piece.OutputID, protocol.LossRetention)
	}
	if err != nil {
		return 0, err
	}
	held = min(held, piece.Offset+protocol.Bytes(len(piece.Data)))
	return held, r.replicate(ctx, piece, held)
}

// ErrCut refuses output of a stream that is no longer being stored.
var ErrCut = protocol.TooLarge.Errorf("the stream has passed %v, or running jobs fill retention.output",
	protocol.MaxOutput)

func (r *Replicas) cut(ctx context.Context, id core.OutputID, cause protocol.LossCause) error {
	if err := r.RecordLoss(ctx, id, cause); err != nil {
		return err
	}
	return ErrCut
}

// store appends to the local copy, unless the stream has been cut.
func (r *Replicas) store(piece Piece) (protocol.Bytes, error) {
	if !endsStream(r.local.Loss(piece.OutputID)) {
		return r.local.Append(piece.OutputID, piece.Offset, piece.Data)
	}
	_, size, err := r.local.Read(piece.OutputID, 0, 0)
	if err == nil && piece.Offset >= size {
		err = ErrCut
	}
	return size, err
}

// replicate brings a majority of copies up to end.
func (r *Replicas) replicate(ctx context.Context, piece Piece, end protocol.Bytes) error {
	return r.majority(ctx, func(ctx context.Context, peer Peer) error { return r.push(ctx, peer, piece, end) })
}

// majority runs work for all peers, and returns once enough have succeeded to make a majority with this controller.
// The others go on for a while.
func (r *Replicas) majority(ctx context.Context, work func(context.Context, Peer) error) error {
	peers := r.peers()
	results := make(chan error, len(peers))
	for _, peer := range peers {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
			defer cancel()
			results <- work(ctx, peer)
		}()
	}
	need := (len(peers) + 1) / 2
	for spare := len(peers) - need; need > 0; {
		select {
		case <-ctx.Done():
			return protocol.Unavailable.Errorf("reach a majority of controllers for output: %v", ctx.Err())
		case err := <-results:
			if err == nil {
				need--
				continue
			}
			spare--
			if spare < 0 {
				return fmt.Errorf("reach a majority of controllers for output: %w", err)
			}
		}
	}
	return nil
}

// push brings a peer's copy up to end, starting with the piece that it most likely lacks.
func (r *Replicas) push(ctx context.Context, peer Peer, piece Piece, end protocol.Bytes) error {
	for {
		size, err := peer.Append(ctx, piece)
		if err != nil || size >= end {
			return err
		}
		piece.Offset = size
		piece.Data, err = r.readIntact(ctx, piece.OutputID, size, protocol.MaxChunk)
		if err != nil {
			return err
		}
	}
}

// pull appends what a peer has beyond the local copy.
func (r *Replicas) pull(ctx context.Context, peer Peer, id core.OutputID) error {
	_, size, err := r.local.Read(id, 0, 0)
	for err == nil {
		var piece Piece
		var theirs protocol.Bytes
		piece, theirs, err = peer.Read(ctx, Copy{OutputID: id, Size: size})
		if err != nil {
			break
		}
		if theirs <= size {
			return r.local.recordLoss(id, piece.Loss)
		}
		size, err = r.local.Mirror(Piece{OutputID: id, Offset: size, Data: piece.Data, Loss: piece.Loss})
		if size >= theirs {
			break
		}
	}
	return err
}

// catchUp makes the local copy hold all that was acknowledged.
func (r *Replicas) catchUp(ctx context.Context, id core.OutputID) error {
	return r.majority(ctx, func(ctx context.Context, peer Peer) error { return r.pull(ctx, peer, id) })
}

// Read implements core.Core.ReadOutput.
func (r *Replicas) Read(ctx context.Context, id core.OutputID, offset, limit protocol.Bytes) ([]byte, error) {
	r.mu.Lock()
	known := r.known
	current, soleWriterFrom := known[id], time.Now().After(r.soleWriterFrom)
	r.mu.Unlock()
	data, err := r.readIntact(ctx, id, offset, limit)
	if err != nil || len(data) > 0 || current {
		return data, err
	}
	if err := r.catchUp(ctx, id); err != nil {
		data, _, _ = r.local.Read(id, offset, limit)
		if len(data) > 0 { // what came before a peer's damaged block
			return data, nil
		}
		return nil, err
	}
	if known != nil && soleWriterFrom {
		r.mu.Lock()
		if len(known) >= maxKnown {
			clear(known)
		}
		known[id] = true
		r.mu.Unlock()
	}
	return r.readIntact(ctx, id, offset, limit)
}

// Repair fetches what the peers have and this controller lacks, so that output outlives the replacement of every
// controller in turn. It evicts nothing to do so, and skips jobs that are gone. The first time, and then once a day,
// it also verifies every copy.
func (r *Replicas) Repair(ctx context.Context, gone func(protocol.JobID) bool) error {
	var failures []error
	for _, peer := range r.peers() {
		failures = append(failures, r.repairFrom(ctx, peer, gone))
	}
	if time.Since(r.scrubbed) > scrubEvery {
		failures, r.scrubbed = append(failures, r.scrub(ctx)), time.Now()
	}
	return errors.Join(failures...)
}

func (r *Replicas) repairFrom(ctx context.Context, peer Peer, gone func(protocol.JobID) bool) error {
	listing, cancel := context.WithTimeout(ctx, 4*requestTimeout)
	defer cancel()
	copies, err := peer.List(listing)
	if err != nil {
		return err
	}
	for _, theirs := range copies {
		_, size, evicted := r.local.Read(theirs.OutputID, 0, 0)
		current := size >= theirs.Size && !replaces(theirs.Loss, r.local.Loss(theirs.OutputID))
		if evicted != nil || current || r.local.free() < theirs.Size-size || gone(theirs.Job) {
			continue
		}
		pulling, cancel := context.WithTimeout(ctx, 4*requestTimeout)
		err := r.pull(pulling, peer, theirs.OutputID)
		refusal, refused := errors.AsType[*protocol.Error](err)
		cancel()
		if err != nil && (!refused || refusal.Code != core.OutputDamaged) {
			return err
		}
	}
	return nil
}
