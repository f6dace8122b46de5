package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// gangHost is a host that has room at a gang's start, with the most tasks that it could take.
type gangHost struct {
	node  *Node
	clock protocol.MHz
	slots int
}

// bid is a candidate for part of a gang, with its cost for each task if it takes all its Slots, or 0 until priced.
type bid struct {
	scoring.Candidate
	each protocol.Joules
}

// scoreGang tries each clock as the slowest. A gang runs at the pace of its slowest host, so a slow host that is cheap
// by itself can make all the others expensive.
func (q *hostSearch) scoreGang(j *queuedJob, tasks int, start state.Time, platform protocol.Platform) {
	slots := 0
	q.gangHosts = q.gangHosts[:0]
	for _, n := range q.nodes {
		fit := j.needs.Slots(n.Room(start, start.Add(1)), n)
		if fit > 0 && n.Host.Facts.Platforms.Has(platform) && j.needs.EndsBeforeMaintenance(n, start) {
			q.gangHosts, slots = append(q.gangHosts, gangHost{n, n.Host.Clock(), fit}), slots+fit
		}
	}
	slices.SortFunc(q.gangHosts, func(a, b gangHost) int { return int(a.clock - b.clock) })
	var tried protocol.MHz
	for i, slowest := range q.gangHosts {
		if slots < tasks {
			return
		}
		slots -= slowest.slots
		if slowest.clock > tried {
			tried = q.scoreGangOn(q.gangHosts[i:], j, tasks, start, platform)
		}
	}
}

// scoreGangOn tries a gang on hosts of which the first is the slowest. It returns the slowest clock that it chose: the
// cheapest hosts may all be faster than was assumed, and are then the answer for their own clock too.
func (q *hostSearch) scoreGangOn(
	hosts []gangHost, j *queuedJob, tasks int, start state.Time, platform protocol.Platform,
) protocol.MHz {
	assumed := hosts[0].clock
	pace := estimate.Slowdown(assumed) * estimate.Overhead(platform)
	runtime, span := scale(j.Mean, pace), scale(q.backfill.span(j), pace)
	slots := 0
	q.bids = q.bids[:0]
	for _, host := range hosts {
		if c := scoring.CandidateFor(&j.needs, host.node, start, start.Add(span)); c.Slots > 0 {
			q.bids, slots = append(q.bids, bid{Candidate: c}), slots+c.Slots
		}
	}
	if slots < tasks || !q.fillGang(j, tasks, runtime) {
		return assumed
	}
	clock := q.trial.shares[0].node.Host.Clock()
	for _, share := range q.trial.shares {
		clock = min(clock, share.node.Host.Clock())
	}
	gain := float64(assumed) / float64(clock)
	q.trial.start, q.trial.runtime, q.trial.span = start, scale(runtime, gain), scale(span, gain)
	q.trial.platform, q.trial.energy = platform, q.trial.energy*protocol.Joules(gain)
	q.trial.score = q.scorer.Score(q.trial.energy, start, q.trial.runtime)
	q.keepTrial()
	return clock
}

// fillGang makes the trial from the cheapest bids, and reports whether it holds all the tasks. A bid is priced again
// once fewer tasks are left than it has slots, since the last few may be cheaper on another host than a full load is.
func (q *hostSearch) fillGang(j *queuedJob, tasks int, runtime time.Duration) bool {
	q.trial.shares, q.trial.energy = q.trial.shares[:0], 0
	q.ledger.BeginTrial()
	for bids := q.bids; len(bids) > 0 && tasks > 0; bids = bids[1:] {
		best := 0
		for i := range bids {
			b := &bids[i]
			if b.each == 0 || b.Slots > tasks {
				b.Slots = min(b.Slots, tasks)
				b.each = q.scorer.Cost(&b.Candidate, j.needs.CPU(b.Slots), runtime) / protocol.Joules(b.Slots)
			}
			if other := &bids[best]; b.each < other.each || b.each == other.each && b.Node.ID < other.Node.ID {
				best = i
			}
		}
		bids[0], bids[best] = bids[best], bids[0]
		b := &bids[0]
		if take := q.ledger.Afford(b.Node, j.each.CPU, b.Slots); take > 0 {
			q.trial.shares = append(q.trial.shares, share{b.Node, take})
			q.trial.energy += b.each * protocol.Joules(take)
			tasks -= take
		}
	}
	return tasks == 0
}
