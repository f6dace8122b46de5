package workqueue

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// Item is a host's replicated state, with its place in a Queue.
type Item struct {
	*state.Host
	// Ignored is set on a host that the engine has stopped deciding about, because doing so has caused panics.
	Ignored bool

	queue                       *Queue
	index                       int
	touched, awaited, undecided bool
	// due is the host's timer, and slot its position in the heap, or -1 without a timer.
	due  state.Time
	slot int
}

// Index returns the host's position among the queue's hosts, which are in the order in which they were added.
func (i *Item) Index() int { return i.index }

// Touch has the host reconciled.
func (i *Item) Touch() {
	if !i.touched {
		i.touched, i.queue.touched = true, append(i.queue.touched, i)
	}
}

// Reconsider has the host decided about.
func (i *Item) Reconsider() {
	if !i.undecided {
		i.undecided, i.queue.undecided = true, append(i.queue.undecided, i)
	}
}

// Await says that a command about the host has been proposed.
func (i *Item) Await() {
	if !i.awaited {
		i.awaited, i.queue.awaited = true, append(i.queue.awaited, i)
	}
}

// Awaited reports whether a command about the host has been proposed and is not committed yet.
func (i *Item) Awaited() bool { return i.awaited }

// Propose adds a command about the host, and makes the host Awaited.
func (i *Item) Propose(command state.Command) {
	i.queue.commands = append(i.queue.commands, command)
	i.Await()
}

// RequeueAt has the host touched at a time, unless its timer is due sooner. It ignores a time that has come already,
// so a caller can set a deadline's timer first and then test the deadline.
func (i *Item) RequeueAt(at state.Time) {
	if at > i.queue.now && (i.slot < 0 || at < i.due) {
		i.queue.timers.set(i, at)
	}
}

// RequeueAfter is RequeueAt for a time from now.
func (i *Item) RequeueAfter(delay time.Duration) { i.RequeueAt(i.queue.now.Add(delay)) }

// RequeueNextMinute has the host touched when the wall clock's minute changes, as protocol.Hours may.
func (i *Item) RequeueNextMinute() {
	wall := i.queue.wall
	i.RequeueAfter(wall.Truncate(time.Minute).Add(time.Minute).Sub(wall))
}
