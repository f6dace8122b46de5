// Package workqueue keeps track of which hosts the orchestrator must look at, and collects the commands that it
// proposes. It lets the cost of a step follow the number of changes instead of the size of the fleet.
//
// A host is looked at in two passes. It is reconciled after a Touch or when its timer is due, and decided about after
// a Reconsider. A host with a command on its way is Awaited, and nothing more is proposed about it until the commit.
//
// The package holds no policy, and never reads or changes the replicated state.
package workqueue

import (
	"iter"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// Queue is the work list of one leader. The zero value is empty.
type Queue struct {
	now   state.Time
	wall  time.Time
	items []*Item

	touched, awaited, undecided []*Item
	timers                      timers
	commands                    []state.Command
}

// Begin sets the time of a step: the engine's, and the local time for calendars.
func (q *Queue) Begin(now state.Time, wall time.Time) { q.now, q.wall = now, wall }

// Now returns the engine time of the step.
func (q *Queue) Now() state.Time { return q.now }

// Wall returns the local time of the step.
func (q *Queue) Wall() time.Time { return q.wall }

// Add appends a host.
func (q *Queue) Add(host *state.Host) *Item {
	item := &Item{Host: host, queue: q, index: len(q.items), slot: -1}
	q.items = append(q.items, item)
	return item
}

// Remove forgets a host. The Index of each later host falls by one.
func (q *Queue) Remove(item *Item) {
	for _, list := range []*[]*Item{&q.items, &q.touched, &q.awaited, &q.undecided} {
		*list = slices.DeleteFunc(*list, func(other *Item) bool { return other == item })
	}
	for _, later := range q.items[item.index:] {
		later.index--
	}
	q.timers.set(item, state.Never)
}

// Propose adds commands that make no host Awaited.
func (q *Queue) Propose(commands ...state.Command) { q.commands = append(q.commands, commands...) }

// Proposed returns the commands that have not been taken yet.
func (q *Queue) Proposed() []state.Command { return q.commands }

// Take removes and returns the proposed commands. They are valid until the next proposal.
func (q *Queue) Take() []state.Command {
	taken := q.commands
	q.commands = taken[:0]
	return taken
}

// Committed says that every command has been applied or refused. It touches the hosts that were Awaited.
func (q *Queue) Committed() {
	for _, item := range q.awaited {
		item.awaited = false
		item.Touch()
	}
	q.awaited = q.awaited[:0]
}

// NextTimer returns when the earliest timer is due, or state.Never.
func (q *Queue) NextTimer() state.Time { return q.timers.next() }

// TouchDue touches the hosts whose timers are due.
func (q *Queue) TouchDue() {
	for q.timers.next() <= q.now {
		item := q.timers[0]
		q.timers.set(item, state.Never)
		item.Touch()
	}
}

// Touched yields the touched hosts in order, including those that are touched meanwhile. It clears each one's timer
// first, so whoever reconciles a host must set again every timer that still matters.
func (q *Queue) Touched() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := 0; i < len(q.touched); i++ { // the list may grow
			item := q.touched[i]
			item.touched = false
			q.timers.set(item, state.Never)
			if !yield(item) {
				q.touched = slices.Delete(q.touched, 0, i+1)
				return
			}
		}
		q.touched = q.touched[:0]
	}
}

// AnyUndecided reports whether Undecided would yield a host.
func (q *Queue) AnyUndecided() bool { return len(q.undecided) > 0 }

// Undecided yields the hosts that are to be reconsidered in order, including those that are added meanwhile.
func (q *Queue) Undecided() iter.Seq[*Item] {
	return func(yield func(*Item) bool) {
		for i := 0; i < len(q.undecided); i++ { // the list may grow
			item := q.undecided[i]
			item.undecided = false
			if !yield(item) {
				q.undecided = slices.Delete(q.undecided, 0, i+1)
				return
			}
		}
		q.undecided = q.undecided[:0]
	}
}
