package scheduler

import (
	"math/bits"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// smallFleet is the most hosts that are all weighed for every job. A larger fleet is searched through its shelves.
	smallFleet = 256
	// fewest is how many hosts with room a job is shown from each run of shelves, and mostMisses how many without room
	// end the search of one shelf.
	fewest     = 2
	mostMisses = 6
	// grades bounds the free CPU that shelves tell apart: 2^20 millicores.
	grades = 21
)

// stage groups standings by how soon a host can be had.
type stage int

const (
	stageReady stage = iota
	stageComing
	stageAsleep
	stages
)

func stageOf(standing Standing) stage {
	switch standing {
	case Ready:
		return stageReady
	case Coming:
		return stageComing
	default:
		return stageAsleep
	}
}

// shelf holds hosts of one model and stage whose free CPU has the same number of binary digits.
type shelf struct {
	nodes []*Node
	// next is where the search goes on, so that hosts that have been used up or cannot serve are not met first each time.
	next int
}

// rack holds the shelves of one model.
type rack [stages][grades]shelf

// shelved is a host's place on the shelves, and what it adds to the scheduler's totals.
type shelved struct {
	shelf          *shelf
	at             int
	open, capacity protocol.CPU
}

func grade(cpu protocol.CPU) int { return min(bits.Len64(uint64(max(cpu, 0))), grades-1) }

// reshelve brings a host's place up to date with its state and offer.
func (s *Scheduler) reshelve(n *Node) {
	old, place := n.shelved, shelved{}
	if n.offer.Standing != Unavailable {
		place.open, place.capacity = max(s.freeOn(n).CPU, 0), n.Host.Facts.Capacity.CPU
		for len(s.racks) <= n.model {
			s.racks = append(s.racks, &rack{})
		}
		place.shelf, place.at = &s.racks[n.model][stageOf(n.offer.Standing)][grade(place.open)], old.at
	}
	s.unheld, s.capacity = s.unheld+place.open-old.open, s.capacity+place.capacity-old.capacity
	if from := old.shelf; from != nil && from != place.shelf {
		last := from.nodes[len(from.nodes)-1]
		from.nodes[old.at], last.shelved.at = last, old.at
		from.nodes = from.nodes[:len(from.nodes)-1]
	}
	if to := place.shelf; to != nil && to != old.shelf {
		place.at, to.nodes = len(to.nodes), append(to.nodes, n)
	}
	n.shelved = place
}

// shortlist puts a few good hosts of each model and stage into the search: the fullest that have room, and as many as a
// gang needs. It returns how many tasks they hold.
func (s *Scheduler) shortlist(e *entry, need int) (total int) {
	for _, models := range s.racks {
		for at := range models {
			lack := lack{hosts: fewest, slots: need}
			for g := grade(e.each.CPU); g < grades && lack.remains(); g++ {
				s.pick(e, &models[at][g], &lack)
			}
			total += need - lack.slots
		}
	}
	return total
}

// lack is what a shortlist still wants of one model and stage.
type lack struct{ hosts, slots int }

func (l *lack) remains() bool { return l.hosts > 0 || l.slots > 0 }

func (s *Scheduler) pick(e *entry, from *shelf, lack *lack) {
	first, misses := from.next, 0
	for i := 0; i < len(from.nodes) && misses < mostMisses && lack.remains(); i++ {
		n := from.nodes[(first+i)%len(from.nodes)]
		s.visit(n)
		if fit := e.slots(n.room(n.from, n.from.Add(e.span)), n); fit > 0 && s.offered(e, n) {
			s.search.nodes, lack.hosts, lack.slots = append(s.search.nodes, n), lack.hosts-1, lack.slots-fit
		} else if misses++; misses == i+1 {
			from.next = (first + misses) % len(from.nodes)
		}
	}
}
