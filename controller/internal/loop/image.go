package loop

import (
	"context"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/archive"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Encoding a large state takes most of a second. It is done on the caller's goroutine, and only commits wait for it:
// the owner goes on answering readers and hearing agents.

// hold keeps the replica from changing until release.
func (o *Loop) hold(ctx context.Context) error {
	select {
	case o.still <- struct{}{}:
		return nil
	case <-ctx.Done():
		return late(ctx)
	}
}

func (o *Loop) release() { <-o.still }

// Format returns the format that the state is in, or zero if the controller is stopping.
func (o *Loop) Format(ctx context.Context) (format state.Format) {
	_ = o.call(ctx, func() { format = o.state.Format() })
	return format
}

// Digest returns the index of the last batch and the hash of the state after it.
func (o *Loop) Digest(ctx context.Context) (index uint64, hash string, err error) {
	if err := o.hold(ctx); err != nil {
		return 0, "", err
	}
	defer o.release()
	hash, err = o.state.Hash()
	return o.applied, hash, err
}

// capture needs the replica held.
func (o *Loop) capture() (image *archive.Image, err error) {
	image = &archive.Image{Index: o.applied}
	if image.State, err = o.state.Snapshot(); err == nil {
		image.History, err = o.history.Image(o.state.Format())
	}
	return image, err
}

// Image returns state and history at one index.
func (f *Leadership) Image(ctx context.Context) (*archive.Image, error) {
	if err := f.loop.hold(ctx); err != nil {
		return nil, err
	}
	defer f.loop.release()
	if err := f.try(ctx, func() error { return f.loop.broken }); err != nil {
		return nil, err
	}
	return f.loop.capture()
}

// Snapshot implements raft.FSM.
func (o *Loop) Snapshot() (raft.FSMSnapshot, error) {
	o.still <- struct{}{}
	defer o.release()
	if err := o.try(context.Background(), func() error { return o.broken }); err != nil {
		return nil, err
	}
	image, err := o.capture()
	o.backlog = raftstore.Backlog{State: protocol.Bytes(len(image.State))}
	return snapshot{image}, err
}

// Logged returns what has been applied since the last snapshot.
func (o *Loop) Logged() raftstore.Backlog {
	o.still <- struct{}{}
	defer o.release()
	return o.backlog
}

type snapshot struct{ image *archive.Image }

func (s snapshot) Persist(sink raft.SnapshotSink) error { return s.image.Write(sink) }

func (s snapshot) Release() { _ = s.image.Close() } // ending a read cannot lose anything

// Restore implements raft.FSM.
func (o *Loop) Restore(from io.ReadCloser) error {
	o.still <- struct{}{}
	defer o.release()
	// No reader of the office may pair the old state with the new history.
	if err := o.call(context.Background(), o.stepDown); err != nil {
		return err
	}
	loaded, index, unreadable := o.history.Load(from)
	return o.try(context.Background(), func() error {
		if unreadable != nil {
			o.breakDown(fmt.Errorf("load a snapshot: %w", unreadable))
		}
		if o.broken == nil {
			o.state, o.applied, o.backlog = loaded, index, raftstore.Backlog{}
			o.observe(o.state, nil)
		}
		return o.broken
	})
}
