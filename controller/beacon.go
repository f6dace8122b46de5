package controller

import (
	"sync"
	"time"
)

// Each waiter that is woken looks at the state, and the next commit queues behind it. So wake-ups are restPerWaiter
// apart for each, and their cost does not grow with the number of waiters until maxRest is reached.
const (
	restPerWaiter = 50 * time.Microsecond
	maxRest       = time.Second
)

// beacon wakes all who wait for a change. The zero value is ready.
type beacon struct {
	mu      sync.Mutex
	changed chan struct{}
	// waiters have taken changed since woken.
	waiters int
	woken   time.Time
	// resting is set while a change waits for the rest to end.
	resting bool
}

func (b *beacon) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	b.waiters++
	return b.changed
}

func (b *beacon) fire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.changed != nil && !b.resting {
		b.wakeAfterRest()
	}
}

// wakeAfterRest needs the mutex.
func (b *beacon) wakeAfterRest() {
	rest := min(time.Duration(b.waiters)*restPerWaiter, maxRest) - time.Since(b.woken)
	if b.resting = rest > 0; b.resting {
		time.AfterFunc(rest, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.wakeAfterRest()
		})
		return
	}
	close(b.changed)
	b.changed, b.waiters, b.woken = nil, 0, time.Now()
}
