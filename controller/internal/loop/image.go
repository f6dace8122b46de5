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

// Encoding a large state takes most of a second. It is done on the caller's goroutine under stateLock, so only commits
// wait for it: the loop goes on serving reads and agents' messages.

// lockState keeps the state and history from changing until unlockState.
func (l *Loop) lockState(ctx context.Context) error {
	select {
	case l.stateLock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return timeoutError(ctx)
	}
}

func (l *Loop) unlockState() { <-l.stateLock }

// Format returns the format that the state is in, or zero if the controller is stopping.
func (l *Loop) Format(ctx context.Context) (format state.Format) {
	_ = l.call(ctx, func() { format = l.state.Format() })
	return format
}

// Digest returns the index of the last batch and the hash of the state after it.
func (l *Loop) Digest(ctx context.Context) (index uint64, hash string, err error) {
	if err := l.lockState(ctx); err != nil {
		return 0, "", err
	}
	defer l.unlockState()
	hash, err = l.state.Hash()
	return l.applied, hash, err
}

// capture takes an image of state and history. The caller holds stateLock.
func (l *Loop) capture() (image *archive.Image, err error) {
	image = &archive.Image{Index: l.applied}
	image.State, err = l.state.Snapshot()
	if err == nil {
		image.History, err = l.history.Image(l.state.Format())
	}
	return image, err
}

// Image returns state and history at one index.
func (ls *Leadership) Image(ctx context.Context) (*archive.Image, error) {
	if err := ls.loop.lockState(ctx); err != nil {
		return nil, err
	}
	defer ls.loop.unlockState()
	if err := ls.try(ctx, func() error { return ls.loop.broken }); err != nil {
		return nil, err
	}
	return ls.loop.capture()
}

// Snapshot implements raft.FSM.
func (l *Loop) Snapshot() (raft.FSMSnapshot, error) {
	l.stateLock <- struct{}{}
	defer l.unlockState()
	if err := l.try(context.Background(), func() error { return l.broken }); err != nil {
		return nil, err
	}
	image, err := l.capture()
	l.backlog = raftstore.Backlog{State: protocol.Bytes(len(image.State))}
	return snapshot{image}, err
}

// Logged returns what has been applied since the last snapshot.
func (l *Loop) Logged() raftstore.Backlog {
	l.stateLock <- struct{}{}
	defer l.unlockState()
	return l.backlog
}

type snapshot struct{ image *archive.Image }

func (s snapshot) Persist(sink raft.SnapshotSink) error { return s.image.Write(sink) }

func (s snapshot) Release() { _ = s.image.Close() } // ending a read cannot lose anything

// Restore implements raft.FSM.
func (l *Loop) Restore(from io.ReadCloser) error {
	l.stateLock <- struct{}{}
	defer l.unlockState()
	// Leadership ends first, so that no read pairs the old state with the new history.
	if err := l.call(context.Background(), l.stepDown); err != nil {
		return err
	}
	loaded, index, unreadable := l.history.Load(from)
	return l.try(context.Background(), func() error {
		if unreadable != nil {
			l.halt(fmt.Errorf("load a snapshot: %w", unreadable))
		}
		if l.broken == nil {
			l.state, l.applied, l.backlog = loaded, index, raftstore.Backlog{}
			l.observe(l.state, nil)
		}
		return l.broken
	})
}
