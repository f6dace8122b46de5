package agent

import (
	"context"
	"sync"
)

// epochWatch restarts background work when the cluster has been restored, and has forgotten what that work achieved.
// Its zero value is ready, and it is safe for concurrent use.
type epochWatch struct {
	mu sync.Mutex
	// epoch ends with the present epoch. It is nil until somebody needs it.
	epoch context.Context
	end   context.CancelFunc
}

func (w *epochWatch) current() context.Context {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.epoch == nil {
		w.epoch, w.end = context.WithCancel(context.Background())
	}
	return w.epoch
}

// advance begins a new epoch.
func (w *epochWatch) advance() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.epoch != nil {
		w.end()
		w.epoch = nil
	}
}

// repeat runs work until it has returned within one epoch, or ctx ends. A new epoch cancels the run in progress.
func (w *epochWatch) repeat(ctx context.Context, work func(context.Context)) {
	for finished := false; !finished && ctx.Err() == nil; {
		working, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(w.current(), cancel)
		work(working)
		finished = stop()
		cancel()
	}
}
