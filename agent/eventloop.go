package agent

import (
	"context"
	"sync"
)

// eventLoop is how other goroutines reach the one that runs agent.run, called "the loop" in this package. The loop
// alone uses the core. Work that may block runs in the background and posts its result.
type eventLoop struct {
	events chan func()
	// background holds the goroutines that must end before the state folder is unlocked.
	background sync.WaitGroup
}

func newEventLoop() *eventLoop { return &eventLoop{events: make(chan func(), 256)} }

// post queues event to run on the loop. It may drop the event once ctx has ended.
func (l *eventLoop) post(ctx context.Context, event func()) {
	select {
	case l.events <- event:
	case <-ctx.Done():
	}
}

// notify signals on a channel with a buffer of one, and never blocks.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
