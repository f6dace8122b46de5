package workqueue

import (
	"container/heap"

	"github.com/heporcloud/hepor/controller/state"
)

// timers is a heap of hosts by the time at which each must be touched.
type timers []*Item

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due < t[j].due }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].slot, t[j].slot = i, j
}

func (t *timers) Push(element any) {
	if item, ok := element.(*Item); ok {
		item.slot, *t = len(*t), append(*t, item)
	}
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	last.slot, *t = -1, (*t)[:len(*t)-1]
	return last
}

// set replaces a host's timer. state.Never removes it.
func (t *timers) set(item *Item, at state.Time) {
	item.due = at
	switch {
	case item.slot >= 0 && at == state.Never:
		heap.Remove(t, item.slot)
	case item.slot >= 0:
		heap.Fix(t, item.slot)
	case at != state.Never:
		heap.Push(t, item)
	}
}

func (t timers) next() state.Time {
	if len(t) == 0 {
		return state.Never
	}
	return t[0].due
}
