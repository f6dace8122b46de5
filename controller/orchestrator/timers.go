package orchestrator

import (
	"container/heap"

	"github.com/heporcloud/hepor/controller/state"
)

// timers is a heap of hosts by the time at which each must be looked at again.
type timers []*Host

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due < t[j].due }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].slot, t[j].slot = i, j
}

func (t *timers) Push(host any) {
	if h, ok := host.(*Host); ok {
		h.slot, *t = len(*t), append(*t, h)
	}
}

func (t *timers) Pop() any {
	last := (*t)[len(*t)-1]
	last.slot, *t = -1, (*t)[:len(*t)-1]
	return last
}

// set replaces a host's timer. With state.Never it has none.
func (t *timers) set(h *Host, at state.Time) {
	h.due = at
	switch {
	case h.slot >= 0 && at == state.Never:
		heap.Remove(t, h.slot)
	case h.slot >= 0:
		heap.Fix(t, h.slot)
	case at != state.Never:
		heap.Push(t, h)
	}
}

// lower makes a host's timer go off by this time.
func (t *timers) lower(h *Host, at state.Time) {
	if h.slot < 0 || at < h.due {
		t.set(h, at)
	}
}

func (t timers) next() state.Time {
	if len(t) == 0 {
		return state.Never
	}
	return t[0].due
}

// due removes and returns a host whose time has come, or nil.
func (t *timers) due(now state.Time) *Host {
	if t.next() > now {
		return nil
	}
	h := (*t)[0]
	t.set(h, state.Never)
	return h
}
