package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// roomy is a host that has room at a gang's start, with the most tasks that it could take.
type roomy struct {
	node  *Node
	clock protocol.MHz
	slots int
}

// weighGang tries each clock as the slowest. A gang runs at the pace of its slowest host, so a slow host that is cheap
// by itself can be dear in company.
func (s *Scheduler) weighGang(e *entry, tasks int, start state.Time, platform protocol.Platform) {
	q, slots := &s.search, 0
	q.roomy = q.roomy[:0]
	for _, n := range q.nodes {
		fit := e.slots(n.room(start, start.Add(1)), n)
		if fit > 0 && n.Host.Facts.Platforms.Has(platform) && e.clearAt(n, start) {
			q.roomy, slots = append(q.roomy, roomy{n, n.Host.Facts.MHz, fit}), slots+fit
		}
	}
	slices.SortFunc(q.roomy, func(a, b roomy) int { return int(a.clock - b.clock) })
	var passed protocol.MHz
	for i, slowest := range q.roomy {
		if slots < tasks {
			return
		}
		if slots -= slowest.slots; slowest.clock > passed {
			passed = s.weighPace(e, tasks, start, platform, q.roomy[i:])
		}
	}
}

// weighPace tries a gang on hosts of which the first is the slowest. It returns the slowest clock that it chose: the
// cheapest hosts may all be faster than was assumed, and are then the answer for their own clock too.
func (s *Scheduler) weighPace(
	e *entry, tasks int, start state.Time, platform protocol.Platform, hosts []roomy,
) protocol.MHz {
	q, assumed := &s.search, hosts[0].clock
	pace := slowdown(assumed) * overhead(platform)
	runtime, span := scale(e.mean, pace), scale(s.span(e), pace)
	slots := 0
	q.bids = q.bids[:0]
	for _, host := range hosts {
		if b := e.bidFor(host.node, start, start.Add(span)); b.slots > 0 {
			q.bids, slots = append(q.bids, b), slots+b.slots
		}
	}
	if slots < tasks || !s.fill(e, tasks, runtime) {
		return assumed
	}
	clock := q.trial.shares[0].node.Host.Facts.MHz
	for _, share := range q.trial.shares {
		clock = min(clock, share.node.Host.Facts.MHz)
	}
	gain := float64(assumed) / float64(clock)
	q.trial.start, q.trial.runtime, q.trial.span = start, scale(runtime, gain), scale(span, gain)
	q.trial.platform, q.trial.energy = platform, q.trial.energy*protocol.Joules(gain)
	q.trial.score = s.score(q.trial.energy, start, q.trial.runtime)
	q.keep()
	return clock
}

// fill makes the trial from the cheapest bids, and reports whether it holds all the tasks. A bid is priced again once
// fewer tasks are left than it has slots, for the last few may be cheaper on another host than a full load is.
func (s *Scheduler) fill(e *entry, tasks int, runtime time.Duration) bool {
	q := &s.search
	q.trial.shares, q.trial.energy = q.trial.shares[:0], 0
	s.ledger.beginTrial()
	for bids := q.bids; len(bids) > 0 && tasks > 0; bids = bids[1:] {
		best := 0
		for i := range bids {
			b := &bids[i]
			if b.each == 0 || b.slots > tasks {
				b.slots = min(b.slots, tasks)
				b.each = s.cost(b, e.each.CPU*protocol.CPU(b.slots), runtime) / protocol.Joules(b.slots)
			}
			if other := &bids[best]; b.each < other.each || b.each == other.each && b.node.order < other.node.order {
				best = i
			}
		}
		bids[0], bids[best] = bids[best], bids[0]
		b := &bids[0]
		if take := s.ledger.afford(b.node, e.each.CPU, b.slots); take > 0 {
			q.trial.shares = append(q.trial.shares, share{b.node, take})
			q.trial.energy += b.each * protocol.Joules(take)
			tasks -= take
		}
	}
	return tasks == 0
}
