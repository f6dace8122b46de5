package replay

import (
	"container/heap"
	"math"
	"time"
)

// timer is a function to run at a virtual time.
type timer struct {
	at time.Duration
	// order breaks ties, so that the heap's layout never shows.
	order int
	do    func()
}

// timerQueue holds the timers, earliest first.
type timerQueue struct {
	due   timerHeap
	added int
}

func (q *timerQueue) add(t timer) {
	q.added++
	t.order = q.added
	q.due = append(q.due, t)
	heap.Fix(&q.due, len(q.due)-1)
}

func (q *timerQueue) next() time.Duration {
	if len(q.due) == 0 {
		return math.MaxInt64
	}
	return q.due[0].at
}

func (q *timerQueue) pop() timer {
	first := q.due[0]
	heap.Pop(&q.due)
	return first
}

// timerHeap implements heap.Interface. timerQueue adds and removes elements itself, because Push and Pop would allocate
// for each.
type timerHeap []timer

func (h timerHeap) Len() int      { return len(h) }
func (h timerHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (*timerHeap) Push(any)       {}

func (h timerHeap) Less(i, j int) bool {
	return h[i].at < h[j].at || h[i].at == h[j].at && h[i].order < h[j].order
}

func (h *timerHeap) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
