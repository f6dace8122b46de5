package scheduler

import (
	"container/heap"
	"math/bits"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// stage groups hosts by how soon they can be had, and by whether work there pays for their idle watts.
type stage int

const (
	stageReady stage = iota
	stageStaysOn
	stageComing
	stageAsleep
	stages
)

func stageOf(standing Availability) stage {
	switch standing {
	case Ready:
		return stageReady
	case Starting:
		return stageComing
	default:
		return stageAsleep
	}
}

const grades = 64

// grade sorts free CPU: by halves below a core, then by whole cores up to 32, and from there ever more coarsely.
func grade(cpu protocol.CPU) int {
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

// shelf holds hosts of one model, stage and grade, as a heap with the one that stays busy for longest on top.
type shelf struct {
	nodes []*Node
	// next is where a search goes on, so that hosts that have been used up or cannot serve are not met first each time.
	next int
}

func (h *shelf) Len() int           { return len(h.nodes) }
func (h *shelf) Less(i, j int) bool { return h.nodes[i].shelved.until > h.nodes[j].shelved.until }

func (h *shelf) Swap(i, j int) {
	h.nodes[i], h.nodes[j] = h.nodes[j], h.nodes[i]
	h.nodes[i].shelved.at, h.nodes[j].shelved.at = i, j
}

func (h *shelf) Push(node any) {
	n, _ := node.(*Node)
	n.shelved.at, h.nodes = len(h.nodes), append(h.nodes, n)
}

func (h *shelf) Pop() any {
	h.nodes = h.nodes[:len(h.nodes)-1]
	return nil
}

// bay holds the shelves of one model and stage. stocked has a bit for each that is not empty.
type bay struct {
	stocked uint64
	shelves [grades]shelf
}

// rack holds the bays of one model.
type rack [stages]bay

// shelved is a host's place on the shelves, and what it adds to the scheduler's totals.
type shelved struct {
	bay       *bay
	grade, at int
	// until is when its work was expected to end, and free its room, when it was put there.
	until state.Time
	free  protocol.Resources
	// moved is set while it waits to be put in its new place.
	moved          bool
	open, capacity protocol.CPU
}

// recount brings the totals up to date with a host's state and offer. Its place follows before the next search.
func (s *Scheduler) recount(n *Node) {
	var open, capacity protocol.CPU
	if n.offer.Availability != Unavailable {
		open, capacity = max(s.freeOn(n).CPU, 0), n.Host.Facts.Capacity.CPU
	}
	place := &n.shelved
	s.unheld, s.capacity = s.unheld+open-place.open, s.capacity+capacity-place.capacity
	place.open, place.capacity = open, capacity
	s.noteShape(n)
	s.noteChange(n)
	s.unshelve(n)
}

func (s *Scheduler) unshelve(n *Node) {
	if !n.shelved.moved {
		n.shelved.moved, s.moved = true, append(s.moved, n)
	}
}

// reshelve puts the hosts that have changed in their places, by the board of the round under way.
func (s *Scheduler) reshelve() {
	for _, n := range s.moved {
		place := &n.shelved
		if from := place.bay; from != nil {
			if heap.Remove(&from.shelves[place.grade], place.at); from.shelves[place.grade].Len() == 0 {
				from.stocked &^= 1 << place.grade
			}
		}
		if place.bay, place.moved = nil, false; n.offer.Availability == Unavailable || n.offer.Ineligible != "" {
			continue
		}
		for len(s.racks) <= n.model {
			s.racks = append(s.racks, &rack{})
		}
		s.visit(n)
		at := stageOf(n.offer.Availability)
		if at == stageReady && n.offer.StaysOn {
			at = stageStaysOn
		}
		place.bay, place.grade, place.free, place.until = &s.racks[n.model][at], grade(n.free.CPU), n.free, 0
		for i := range n.stays {
			place.until = max(place.until, n.stays[i].end)
		}
		place.bay.stocked |= 1 << place.grade
		heap.Push(&place.bay.shelves[place.grade], n)
	}
	s.moved = s.moved[:0]
}
