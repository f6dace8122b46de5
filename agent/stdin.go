package agent

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/segment"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// inputPoll is how often idle stdin is asked for, in case that the leader has changed or its notice was lost.
const inputPoll = 2 * time.Second

// spoolBackoff paces the wait for a task to read what has been spooled.
var spoolBackoff = backoff.Policy{First: 2 * time.Millisecond, Max: 250 * time.Millisecond}

// stdinFetcher fetches the clients' stdin from the leader into the attempts' spools. It is safe for concurrent use.
type stdinFetcher struct {
	bus *bus
	log *slog.Logger

	mu    sync.Mutex
	ready map[protocol.AttemptID]chan struct{}
}

func (f *stdinFetcher) watch(id protocol.AttemptID) (ready <-chan struct{}, stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ready == nil {
		f.ready = map[protocol.AttemptID]chan struct{}{}
	}
	f.ready[id] = make(chan struct{}, 1)
	return f.ready[id], func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.ready, id)
	}
}

func (f *stdinFetcher) wake(at *protocol.InputPosition) {
	f.mu.Lock()
	defer f.mu.Unlock()
	notify(f.ready[at.Attempt])
}

// fetch spools the client's stdin for an attempt's shim, until its end or that of ctx.
func (f *stdinFetcher) fetch(ctx context.Context, id protocol.AttemptID, attempt platform.Attempt) {
	ready, stop := f.watch(id)
	defer stop()
	failures := throttledLog{log: f.log, message: "cannot spool a task's stdin; trying on"}
	for {
		err := f.spool(ctx, id, attempt, ready)
		if err == nil || ctx.Err() != nil {
			return
		}
		failures.update(err)
		backoff.Sleep(ctx, time.Second)
	}
}

// spool continues at the end of the spool, so neither a restart nor a failed write repeats or skips a byte.
func (f *stdinFetcher) spool(ctx context.Context, id protocol.AttemptID, attempt platform.Attempt,
	ready <-chan struct{},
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
		spoolBackoff.Until(ctx, func() bool { return !to.Full() })
		reply, err := request(ctx, f.bus, wire.TopicInput, protocol.InputPosition{Attempt: id, Offset: to.Offset()},
			func(reply *wire.InputReply) bool { return !isTransient(reply.Error) })
		switch {
		case err != nil:
			return err
		case reply.Error != nil:
			f.log.Warn("gave up a task's stdin", "attempt", id, "error", reply.Error)
			return spool.Mark(platform.StdinAbandoned)
		case reply.Chunk == nil:
			poll := time.After(inputPoll)
			select {
			case <-ready:
			case <-poll:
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
