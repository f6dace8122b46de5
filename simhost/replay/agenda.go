package replay

import (
	"container/heap"
	"math"
	"time"
)

// happening is something to do at a time.
type happening struct {
	at time.Duration
	// order breaks ties, so that the heap's layout never shows.
	order int
	do    func()
}

// agenda is what is due to happen in the world.
type agenda struct {
	due   happenings
	added int
}

func (a *agenda) add(h happening) {
	a.added++
	h.order = a.added
	a.due = append(a.due, h)
	heap.Fix(&a.due, len(a.due)-1)
}

func (a *agenda) next() time.Duration {
	if len(a.due) == 0 {
		return math.MaxInt64
	}
	return a.due[0].at
}

func (a *agenda) pop() happening {
	first := a.due[0]
	heap.Pop(&a.due)
	return first
}

// happenings is a heap. The agenda passes its elements around Push and Pop, which would allocate for each.
type happenings []happening

func (h happenings) Len() int      { return len(h) }
func (h happenings) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (*happenings) Push(any)       {}

func (h happenings) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *happenings) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
