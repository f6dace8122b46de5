package controller

import (
	"sync"
	"time"
)

// Each woken waiter reads the state, and the next commit queues behind those reads. So the time between wake-ups is
// gapPerWaiter for each waiter, up to maxGap, which keeps their total cost constant.
const (
	gapPerWaiter = 50 * time.Microsecond
	maxGap       = time.Second
)

// changeNotifier wakes the requests that wait for a change of the cluster. The zero value is ready.
type changeNotifier struct {
	mu      sync.Mutex
	changed chan struct{}
	// waiters counts the calls of next since woken.
	waiters int
	woken   time.Time
	// delayed is set while a timer holds a wake-up back.
	delayed bool
}

// next returns a channel that closes after the next call of notify.
func (c *changeNotifier) next() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	c.waiters++
	return c.changed
}

func (c *changeNotifier) notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed != nil && !c.delayed {
		c.wakeAfterGap()
	}
}

// wakeAfterGap wakes the waiters now, or sets a timer for the end of the gap. The caller holds the mutex.
func (c *changeNotifier) wakeAfterGap() {
	gap := min(time.Duration(c.waiters)*gapPerWaiter, maxGap) - time.Since(c.woken)
	c.delayed = gap > 0
	if c.delayed {
		time.AfterFunc(gap, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.wakeAfterGap()
		})
		return
	}
	close(c.changed)
	c.changed, c.waiters, c.woken = nil, 0, time.Now()
}
