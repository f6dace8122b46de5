package agent

import (
	"context"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// inputPoll is how often idle stdin is asked for, in case that the leader has changed or its notice was lost.
const inputPoll = 2 * time.Second

// inputs wakes the attempts that wait for stdin. It is safe for concurrent use.
type inputs struct {
	mu    sync.Mutex
	ready map[protocol.AttemptID]chan struct{}
}

func (i *inputs) watch(id protocol.AttemptID) (ready <-chan struct{}, stop func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.ready == nil {
		i.ready = map[protocol.AttemptID]chan struct{}{}
	}
	i.ready[id] = make(chan struct{}, 1)
	return i.ready[id], func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.ready, id)
	}
}

func (i *inputs) wake(at *protocol.InputPosition) {
	i.mu.Lock()
	defer i.mu.Unlock()
	nudge(i.ready[at.Attempt])
}

// fetchInput spools the client's stdin for an attempt's shim, until its end or that of ctx.
func (a *agent) fetchInput(ctx context.Context, id protocol.AttemptID, attempt platform.Attempt) {
	ready, stop := a.inputs.watch(id)
	defer stop()
	trouble := complaint{log: a.config.Log, message: "cannot spool a task's stdin; trying on"}
	for {
		err := a.spoolInput(ctx, id, attempt, ready)
		if err == nil || ctx.Err() != nil {
			return
		}
		trouble.update(err)
		pause(ctx, time.Second)
	}
}

// spoolInput goes on from the end of the spool, so neither a restart nor a failed write repeats or skips a byte.
func (a *agent) spoolInput(ctx context.Context, id protocol.AttemptID, attempt platform.Attempt, ready <-chan struct{},
) error {
	spool := segment.Stream(attempt.Output(platform.Stdin))
	if spool.Marked(platform.StdinEnded) || spool.Marked(platform.StdinAbandoned) {
		return nil
	}
	to, err := spool.Append()
	if err != nil {
		return err
	}
	defer to.Close()
	defer attempt.Command(platform.Order{}) // Any order makes the shim look at the spool.
	for {
		for rest := 2 * time.Millisecond; to.Full() && ctx.Err() == nil; rest = min(2*rest, 250*time.Millisecond) {
			pause(ctx, rest)
		}
		reply, err := request(ctx, a.bus, wire.TopicInput, protocol.InputPosition{Attempt: id, Offset: to.Offset()},
			func(reply *wire.InputReply) bool { return !passing(reply.Error) })
		switch {
		case err != nil:
			return err
		case reply.Error != nil:
			a.config.Log.Warn("gave up a task's stdin", "attempt", id, "error", reply.Error)
			return spool.Mark(platform.StdinAbandoned)
		case reply.Chunk == nil:
			select {
			case <-ready:
			case <-time.After(inputPoll):
			case <-ctx.Done():
			}
			continue
		}
		if _, err := to.Write(reply.Chunk.Data); err != nil {
			return err
		}
		if reply.Chunk.End {
			return spool.Mark(platform.StdinEnded)
		}
		attempt.Command(platform.Order{})
	}
}
