package scheduler

import (
	"math"
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// smallFleet is the most hosts that are all weighed for every job. A larger fleet is searched through its shelves.
	smallFleet = 256
	// maxMisses is how many hosts without room end the search of one shelf, and maxShelves how many shelves of a bay
	// may offer a host for a single task.
	maxMisses  = 6
	maxShelves = 6
	// fewest is how many hosts of each bay a wide shortlist holds at least.
	fewest = 2
)

// shortlist puts a few good hosts into the search, and returns how many tasks they hold.
func (s *Scheduler) shortlist(e *entry, need int) int {
	s.reshelve()
	if need > 1 || e.class != 0 || len(s.ledger.budgets) > 0 {
		return s.listWidely(e, need)
	}
	var ready, later, asleep finalists
	for _, models := range s.racks {
		s.searchReady(e, &models[stageReady], &ready)
		s.searchReady(e, &models[stageStaysOn], &ready)
	}
	// A host for which the job before has just chosen to wait is as good for this one, while it has room.
	if n := s.search.awaited; n == nil || !s.offered(e, n) || !s.enterUnready(e, n, &later, &ready) {
		for _, models := range s.racks {
			s.searchUnready(e, &models[stageComing], &later, &ready)
			s.searchUnready(e, &models[stageAsleep], &asleep, &ready)
		}
	}
	// A sleeping host must lose to its empty twin that is awake, or it would be woken again and again and never used.
	for i := 0; i < len(s.racks) && (later[0].node != nil || asleep[0].node != nil); i++ {
		s.enterEmptiest(e, &s.racks[i][stageReady], &ready)
		s.enterEmptiest(e, &s.racks[i][stageStaysOn], &ready)
	}
	for _, f := range [...]finalist{ready[0], ready[1], later[0], asleep[0]} {
		if f.node != nil {
			s.search.nodes = append(s.search.nodes, f.node)
		}
	}
	return len(s.search.nodes)
}

// finalists are the best host so far and the next best.
type finalists [2]finalist

type finalist struct {
	node  *Node
	score float64
}

func (f *finalists) bar() float64 {
	if f[0].node == nil {
		return math.Inf(1)
	}
	return f[0].score
}

func (f *finalists) enter(n *Node, score float64) {
	if score < f.bar() {
		f[0], f[1] = finalist{n, score}, f[0]
	} else if f[1].node == nil || score < f[1].score {
		f[1] = finalist{n, score}
	}
}

// estimate returns the score of a bid for as many of a job's tasks as it can take. A host that may be broken scores
// worse than any other.
func (s *Scheduler) estimate(e *entry, b *bid, delay time.Duration) float64 {
	const shunning = 1000
	tasks, runtime := min(b.slots, e.job.Waiting), scale(e.mean, s.pace(e, b.node, 0))
	energy := s.cost(b, e.each.CPU*protocol.CPU(tasks), runtime) / protocol.Joules(tasks)
	if b.node.offer.Deprioritised {
		return shunning
	}
	return s.score(energy, s.now.Add(delay), runtime)
}

// searchReady weighs the top of each shelf, from the fullest with room. Of hosts that are equally full, the one that
// stays busy for longest costs least, and an emptier one can only win by that. So the search ends at the first shelf
// that would lose even if its host were busy for ever.
func (s *Scheduler) searchReady(e *entry, in *bay, best *finalists) {
	stocked := in.stocked >> grade(e.each.CPU) << grade(e.each.CPU)
	// An array fills what it is given, and so wants a host with room for many of its tasks.
	if e.job.Waiting > 1 && stocked != 0 {
		last := min(bits.Len64(stocked)-1, grade(e.each.CPU*protocol.CPU(e.job.Waiting)))
		last += bits.TrailingZeros64(stocked >> last)
		if b := s.topOf(e, &in.shelves[last]); b.slots > 0 {
			best.enter(b.node, s.estimate(e, &b, 0))
		}
		stocked &^= 1 << last
	}
	for offers := 0; stocked != 0 && offers < maxShelves; stocked &= stocked - 1 {
		from := &in.shelves[bits.TrailingZeros64(stocked)]
		top := from.nodes[0]
		hope := bid{node: top, slots: 1, busy: NeverPays}
		hope.load = 1 - float64(top.shelved.free.CPU)/float64(top.Host.Facts.Capacity.CPU)
		if best[0].node != nil && !top.offer.Deprioritised && s.estimate(e, &hope, 0) >= best.bar() {
			return
		}
		if b := s.topOf(e, from); b.slots > 0 {
			best.enter(b.node, s.estimate(e, &b, 0))
			offers++
		}
	}
}

func (s *Scheduler) enterEmptiest(e *entry, in *bay, best *finalists) {
	if in.stocked == 0 {
		return
	}
	b := s.topOf(e, &in.shelves[bits.Len64(in.stocked)-1])
	if b.slots > 0 && b.node != best[0].node && b.node != best[1].node {
		best.enter(b.node, s.estimate(e, &b, 0))
	}
}

// topOf returns the bid of the first host with room among those on top of a shelf, or else among some further down.
func (s *Scheduler) topOf(e *entry, from *shelf) bid {
	for i := range min(len(from.nodes), 2*maxMisses) {
		if i >= maxMisses {
			from.next++
			i = from.next % len(from.nodes)
		}
		n := from.nodes[i]
		if n.shelved.free.Holds(e.each) == 0 || !s.offered(e, n) {
			continue
		}
		s.visit(n)
		if b := e.bidFor(n, s.now, s.now.Add(scale(s.span(e), s.pace(e, n, 0)))); b.slots > 0 {
			return b
		}
	}
	return bid{}
}

// searchUnready weighs one host of a bay whose hosts must be waited for, and enters it if it beats the ready ones.
func (s *Scheduler) searchUnready(e *entry, in *bay, best, ready *finalists) {
	q, listed := &s.search, len(s.search.nodes)
	if s.pick(e, in, &lack{hosts: 1}); len(q.nodes) == listed {
		return
	}
	n := q.nodes[listed]
	q.nodes = q.nodes[:listed]
	s.enterUnready(e, n, best, ready)
}

// enterUnready reports whether the host has room.
func (s *Scheduler) enterUnready(e *entry, n *Node, best, ready *finalists) bool {
	b := e.bidFor(n, n.from, n.from.Add(e.span))
	if b.slots == 0 {
		return false
	}
	if score := s.estimate(e, &b, n.from.Sub(s.now)); score < ready.bar() {
		best.enter(n, score)
	}
	return true
}

// listWidely takes the fullest hosts with room from every bay, and as many as a gang needs. It serves the jobs whose
// cost depends on more than one host by itself.
func (s *Scheduler) listWidely(e *entry, need int) (total int) {
	for _, models := range s.racks {
		for at := range models {
			lack := lack{hosts: fewest, slots: need}
			s.pick(e, &models[at], &lack)
			total += need - lack.slots
		}
	}
	return total
}

// lack is what a shortlist still wants of one bay.
type lack struct{ hosts, slots int }

func (l *lack) remains() bool { return l.hosts > 0 || l.slots > 0 }

func (s *Scheduler) pick(e *entry, in *bay, lack *lack) {
	least := grade(e.each.CPU)
	for stocked := in.stocked >> least << least; stocked != 0 && lack.remains(); stocked &= stocked - 1 {
		from := &in.shelves[bits.TrailingZeros64(stocked)]
		first, misses := from.next, 0
		for i := 0; i < len(from.nodes) && misses < maxMisses && lack.remains(); i++ {
			n := from.nodes[(first+i)%len(from.nodes)]
			s.visit(n)
			if fit := e.slots(n.room(n.from, n.from.Add(e.span)), n); fit > 0 && s.offered(e, n) {
				s.search.nodes, lack.hosts, lack.slots = append(s.search.nodes, n), lack.hosts-1, lack.slots-fit
			} else if misses++; misses == i+1 {
				from.next = (first + misses) % len(from.nodes)
			}
		}
	}
}
