// Package loop is the event loop: the one goroutine that owns the state and, on the leader, the engine.
//
// Other goroutines pass it functions to run. It never waits for Raft, the network or a BMC, since they wait for it. It
// decides nothing: it measures how long agents have been silent, passes events to the engine in order, and passes on
// the engine's output.
package loop

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Observer is told of each change, on the loop's goroutine. The result is nil when the whole state was replaced.
type Observer func(*state.State, *state.Result)

// Loop holds a replica. It is the raft.FSM.
type Loop struct {
	history *history.Store
	observe Observer
	fail    func(error)

	calls         chan func()
	stop, stopped chan struct{}

	// stateLock is a mutex that can be waited for with a context. It is held while the next three fields and history
	// change, and while another goroutine reads them. Take it before a call, never within one.
	stateLock chan struct{}

	state   *state.State
	applied uint64
	backlog raftstore.Backlog
	// broken is set once a log entry could not be applied. Nothing is applied or snapshotted after it.
	broken     error
	leadership *Leadership
}

// Start starts a loop with an empty state. It calls fail when the replica cannot go on.
func Start(store *history.Store, observe Observer, fail func(error)) *Loop {
	l := &Loop{
		history: store, observe: observe, fail: fail, state: state.NewIn(state.Format1),
		calls: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{}),
		stateLock: make(chan struct{}, 1),
	}
	go l.run()
	return l
}

// Close ends the goroutine. Raft must have stopped.
func (l *Loop) Close() {
	close(l.stop)
	<-l.stopped
}

func (l *Loop) run() {
	defer close(l.stopped)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-l.stop:
			l.stepDown()
			return
		case call := <-l.calls:
			call()
		case <-timer.C:
		}
		if l.leadership != nil {
			timer.Reset(l.leadership.poll())
		}
	}
}

// call runs work on the goroutine. With an error, work has not run and never will.
func (l *Loop) call(ctx context.Context, work func()) error {
	done := make(chan struct{})
	select {
	case l.calls <- func() { defer close(done); work() }:
		<-done
		return nil
	case <-ctx.Done():
		return timeoutError(ctx)
	case <-l.stopped:
		return protocol.Unavailable.Errorf("the controller is stopping")
	}
}

func timeoutError(ctx context.Context) error {
	return protocol.Unavailable.Errorf("the controller did not answer in time: %v", ctx.Err())
}

// try is call for work that can fail.
func (l *Loop) try(ctx context.Context, work func() error) (failure error) {
	if err := l.call(ctx, func() { failure = work() }); err != nil {
		return err
	}
	return failure
}

// recoverPanic keeps a fault in a reader, which changes nothing, from ending the controller.
func recoverPanic(read func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = protocol.Internal.Errorf("read the state: %v", cause)
		}
	}()
	read()
	return nil
}

// Peek implements core.Replica.
func (l *Loop) Peek(ctx context.Context, read func(*state.State)) error {
	return l.try(ctx, func() error { return recoverPanic(func() { read(l.state) }) })
}

// Apply implements raft.FSM.
func (l *Loop) Apply(entry *raft.Log) any {
	batch, unreadable := state.DecodeBatch(entry.Data)
	l.stateLock <- struct{}{}
	defer l.unlockState()
	return l.try(context.Background(), func() error {
		if l.broken != nil {
			return l.broken
		}
		err := unreadable
		if err == nil {
			err = l.apply(entry, batch)
		}
		if err != nil {
			l.halt(fmt.Errorf("apply entry %d of the log: %w", entry.Index, err))
		}
		return l.broken
	})
}

// halt stops applying the log for good, and has the controller shut down.
func (l *Loop) halt(cause error) {
	l.broken = cause
	l.stepDown()
	l.fail(cause)
}

// apply applies one entry. An entry that this leader's engine did not propose ends its leadership, since the engine's
// view of the state no longer holds.
func (l *Loop) apply(entry *raft.Log, batch state.Batch) error {
	if l.leadership != nil && (!l.leadership.inFlight || l.leadership.term != wire.Term(entry.Term)) {
		l.stepDown()
	}
	result := l.state.Apply(batch)
	l.applied = entry.Index
	l.backlog.Entries++
	l.backlog.Size += protocol.Bytes(len(entry.Data))
	if err := l.history.Add(entry.Index, result.Records); err != nil {
		return err
	}
	l.observe(l.state, result)
	if l.leadership != nil {
		l.leadership.committed(result)
	}
	return nil
}
