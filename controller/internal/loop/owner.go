// Package loop is the one goroutine that owns the state and, on the leader, the engine.
//
// Everything reaches it as a function to run. It never waits for Raft, the network or a BMC, since they wait for it. It
// decides nothing: it measures silence, passes events to the engine in order, and passes on what comes out.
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

// Observer is told of each change, on the owner's goroutine. The result is nil when the whole state was replaced.
type Observer func(*state.State, *state.Result)

// Loop holds a replica. It is the raft.FSM.
type Loop struct {
	history *history.Store
	observe Observer
	fail    func(error)

	calls         chan func()
	stop, stopped chan struct{}

	// still is full while the next three fields and history change, or another goroutine uses them. It is taken before a
	// call, never within one.
	still chan struct{}

	state   *state.State
	applied uint64
	backlog raftstore.Backlog
	// broken is set once a log entry could not be applied. Nothing is applied or snapshotted after it.
	broken     error
	leadership *Leadership
}

// Start returns an owner of an empty state. It calls fail when the replica cannot go on.
func Start(past *history.Store, observe Observer, fail func(error)) *Loop {
	o := &Loop{
		history: past, observe: observe, fail: fail, state: state.NewIn(state.Format1),
		calls: make(chan func()), stop: make(chan struct{}), stopped: make(chan struct{}),
		still: make(chan struct{}, 1),
	}
	go o.run()
	return o
}

// Close ends the goroutine. Raft must have stopped.
func (o *Loop) Close() {
	close(o.stop)
	<-o.stopped
}

func (o *Loop) run() {
	defer close(o.stopped)
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		select {
		case <-o.stop:
			o.stepDown()
			return
		case call := <-o.calls:
			call()
		case <-alarm.C:
		}
		if o.leadership != nil {
			alarm.Reset(o.leadership.turn())
		}
	}
}

// call runs work on the goroutine. With an error, work has not run and never will.
func (o *Loop) call(ctx context.Context, work func()) error {
	done := make(chan struct{})
	select {
	case o.calls <- func() { defer close(done); work() }:
		<-done
		return nil
	case <-ctx.Done():
		return late(ctx)
	case <-o.stopped:
		return protocol.Unavailable.Errorf("the controller is stopping")
	}
}

func late(ctx context.Context) error {
	return protocol.Unavailable.Errorf("the controller did not answer in time: %v", ctx.Err())
}

// try is call for work that can fail.
func (o *Loop) try(ctx context.Context, work func() error) (failure error) {
	if err := o.call(ctx, func() { failure = work() }); err != nil {
		return err
	}
	return failure
}

// guarded keeps a fault in a reader, which changes nothing, from ending the controller.
func guarded(read func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = protocol.Internal.Errorf("read the state: %v", cause)
		}
	}()
	read()
	return nil
}

// Peek implements core.Replica.
func (o *Loop) Peek(ctx context.Context, read func(*state.State)) error {
	return o.try(ctx, func() error { return guarded(func() { read(o.state) }) })
}

// Apply implements raft.FSM.
func (o *Loop) Apply(entry *raft.Log) any {
	batch, unreadable := state.DecodeBatch(entry.Data)
	o.still <- struct{}{}
	defer o.release()
	return o.try(context.Background(), func() error {
		if o.broken != nil {
			return o.broken
		}
		err := unreadable
		if err == nil {
			err = o.apply(entry, batch)
		}
		if err != nil {
			o.breakDown(fmt.Errorf("apply entry %d of the log: %w", entry.Index, err))
		}
		return o.broken
	})
}

func (o *Loop) breakDown(cause error) {
	o.broken = cause
	o.stepDown()
	o.fail(cause)
}

func (o *Loop) apply(entry *raft.Log, batch state.Batch) error {
	if o.leadership != nil && (!o.leadership.inFlight || o.leadership.term != wire.Term(entry.Term)) {
		o.stepDown()
	}
	result := o.state.Apply(batch)
	o.applied = entry.Index
	o.backlog.Entries++
	o.backlog.Size += protocol.Bytes(len(entry.Data))
	if err := o.history.Add(entry.Index, result.Records); err != nil {
		return err
	}
	o.observe(o.state, result)
	if o.leadership != nil {
		o.leadership.committed(result)
	}
	return nil
}
