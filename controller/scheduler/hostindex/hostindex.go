// Package hostindex sorts the usable hosts into buckets by model, stage and free CPU, so that a search of a large fleet
// can find good hosts without looking at all.
//
// It reads the fleet, and knows nothing of jobs or of scores.
package hostindex

import (
	"container/heap"
	"math/bits"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Stage groups hosts by how soon they can run a task, and by whether work there is charged for their idle watts.
type Stage int

const (
	Ready Stage = iota
	// StaysOn hosts are ready, and stay on without work.
	StaysOn
	Starting
	// Asleep includes the hosts that are stopping.
	Asleep
	stages
)

func stageOf(offer *fleet.Offer) Stage {
	switch {
	case offer.Availability == fleet.Ready && offer.StaysOn:
		return StaysOn
	case offer.Availability == fleet.Ready:
		return Ready
	case offer.Availability == fleet.Starting:
		return Starting
	default:
		return Asleep
	}
}

// grades is the number of bits in StageIndex.NonEmpty.
const grades = 64

// Grade returns the bucket for some free CPU: by halves below a core, by whole cores up to 32, and from there four
// grades for each doubling.
func Grade(cpu protocol.CPU) int {
	const fractions, whole = 5, 32
	cores := uint64(max(cpu, 0) / protocol.Core)
	switch {
	case cpu <= 0:
		return 0
	case cores == 0:
		return 1 + bits.Len64(uint64(cpu/(protocol.Core/8)))
	case cores <= whole:
		return fractions - 1 + int(cores)
	}
	doublings := bits.Len64(cores / (2 * whole))
	return min(fractions+whole+4*doublings+int(cores>>(3+doublings)&3), grades-1)
}

// Index holds the hosts that take ordinary work. The zero value is empty.
type Index struct {
	// Models is indexed by Node.Model, and valid after Update.
	Models []*ModelIndex

	entries fleet.PerNode[*Entry]
	invalid []*Entry
}

// ModelIndex holds the hosts of one model, by Stage.
type ModelIndex [stages]StageIndex

// StageIndex holds the hosts of one model and stage, by Grade.
type StageIndex struct {
	// NonEmpty has a bit for each bucket with a host.
	NonEmpty uint64
	Buckets  [grades]Bucket
}

// AtLeast returns the bits of NonEmpty for the buckets whose hosts may have this much CPU free.
func (s *StageIndex) AtLeast(cpu protocol.CPU) uint64 {
	grade := Grade(cpu)
	return s.NonEmpty >> grade << grade
}

// Bucket holds the hosts of one model, stage and grade.
type Bucket struct {
	// Entries is a heap, with the host that stays busy for longest first.
	Entries []*Entry
	// Cursor belongs to the searches, which go on from it so as not to meet the same useless hosts each time.
	Cursor int
}

// Entry is a host in the index.
type Entry struct {
	Node *fleet.Node
	// Free is the host's room when it was indexed.
	Free protocol.Resources

	busyUntil state.Time
	// in is nil while the host is in no bucket.
	in        *StageIndex
	grade, at int
	invalid   bool
}

// Invalidate has a host indexed again by the next Update. On a small fleet that never comes, and this is all the cost.
func (x *Index) Invalidate(n *fleet.Node) {
	slot := x.entries.Of(n)
	if *slot == nil {
		*slot = &Entry{Node: n}
	}
	if e := *slot; !e.invalid {
		e.invalid, x.invalid = true, append(x.invalid, e)
	}
}

// Update moves the hosts that were invalidated to their buckets, as of the round under way.
func (x *Index) Update(f *fleet.Fleet) {
	for _, e := range x.invalid {
		e.remove()
		e.invalid = false
		n := e.Node
		if n.Offer.Availability == fleet.Unavailable || n.Offer.Ineligible != "" {
			continue
		}
		for len(x.Models) <= n.Model {
			x.Models = append(x.Models, &ModelIndex{})
		}
		f.Refresh(n)
		e.insert(&x.Models[n.Model][stageOf(&n.Offer)])
	}
	x.invalid = x.invalid[:0]
}

func (e *Entry) remove() {
	if e.in == nil {
		return
	}
	bucket := &e.in.Buckets[e.grade]
	heap.Remove((*byBusyUntil)(&bucket.Entries), e.at)
	if len(bucket.Entries) == 0 {
		e.in.NonEmpty &^= 1 << e.grade
	}
	e.in = nil
}

func (e *Entry) insert(in *StageIndex) {
	n := e.Node
	e.in, e.grade, e.Free, e.busyUntil = in, Grade(n.Free().CPU), n.Free(), 0
	for i := range n.Occupancy {
		e.busyUntil = max(e.busyUntil, n.Occupancy[i].End)
	}
	in.NonEmpty |= 1 << e.grade
	heap.Push((*byBusyUntil)(&in.Buckets[e.grade].Entries), e)
}

// byBusyUntil implements heap.Interface.
type byBusyUntil []*Entry

func (h byBusyUntil) Len() int           { return len(h) }
func (h byBusyUntil) Less(i, j int) bool { return h[i].busyUntil > h[j].busyUntil }

func (h byBusyUntil) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].at, h[j].at = i, j
}

func (h *byBusyUntil) Push(entry any) {
	e, _ := entry.(*Entry)
	e.at, *h = len(*h), append(*h, e)
}

func (h *byBusyUntil) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
