package scheduler

import (
	"math"
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/hostindex"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// shortlist picks a few good hosts for a job from the index, in a time that does not grow with the fleet. It may miss
// the best host, and even the only one with room.
type shortlist struct {
	round     *round
	fleet     *fleet.Fleet
	index     *hostindex.Index
	ledger    *budget.Ledger
	scorer    *scoring.Scorer
	estimator *estimate.Estimator
	backfill  *backfill

	nodes []*Node
}

// build sets nodes, and returns how many of the job's tasks they hold at least.
func (l *shortlist) build(j *queuedJob, need int) int {
	l.index.Update(l.fleet)
	l.nodes = l.nodes[:0]
	if need > 1 || j.class != 0 || l.ledger.Active() {
		return l.buildWide(j, need)
	}
	var ready, starting, asleep topTwo
	for _, model := range l.index.Models {
		l.searchReady(j, &model[hostindex.Ready], &ready)
		l.searchReady(j, &model[hostindex.StaysOn], &ready)
	}
	// A host for which the job before has just chosen to wait is as good for this one, while it has room.
	if n := l.round.awaited; n == nil || !j.needs.Fits(n, l.round.Now) || !l.addUnready(j, n, &starting, &ready) {
		for _, model := range l.index.Models {
			l.searchUnready(j, &model[hostindex.Starting], &starting, &ready)
			l.searchUnready(j, &model[hostindex.Asleep], &asleep, &ready)
		}
	}
	// A sleeping host must lose to an identical empty one that is awake. Otherwise hosts would be woken and never used.
	if starting[0].node != nil || asleep[0].node != nil {
		for _, model := range l.index.Models {
			l.addEmptiest(j, &model[hostindex.Ready], &ready)
			l.addEmptiest(j, &model[hostindex.StaysOn], &ready)
		}
	}
	for _, best := range [...]scoredNode{ready[0], ready[1], starting[0], asleep[0]} {
		if best.node != nil {
			l.nodes = append(l.nodes, best.node)
		}
	}
	return len(l.nodes)
}

// topTwo is the best host so far and the next best.
type topTwo [2]scoredNode

type scoredNode struct {
	node  *Node
	score float64
}

func (t *topTwo) bestScore() float64 {
	if t[0].node == nil {
		return math.Inf(1)
	}
	return t[0].score
}

func (t *topTwo) add(n *Node, score float64) {
	if score < t.bestScore() {
		t[0], t[1] = scoredNode{n, score}, t[0]
	} else if t[1].node == nil || score < t[1].score {
		t[1] = scoredNode{n, score}
	}
}

// score ranks a candidate for as many of a job's tasks as it can take, on the job's first platform.
func (l *shortlist) score(j *queuedJob, c *scoring.Candidate, delay time.Duration) float64 {
	tasks, runtime := min(c.Slots, j.job.Waiting), scale(j.Mean, j.paceOn(l.estimator, c.Node, 0))
	if c.Node.Offer.Deprioritised {
		return deprioritisedScore
	}
	energy := l.scorer.Cost(c, j.needs.CPU(tasks), runtime) / protocol.Joules(tasks)
	return l.scorer.Score(energy, l.round.Now.Add(delay), runtime)
}

// searchReady scores the first host of each bucket, from the fullest with room. Of hosts that are equally full, the one
// that stays busy for longest costs least, and an emptier one can only win by that. So the search ends at the first
// bucket that would lose even if its host were busy for ever.
func (l *shortlist) searchReady(j *queuedJob, in *hostindex.StageIndex, best *topTwo) {
	grades := in.AtLeast(j.each.CPU)
	// An array fills what it is given, and so wants a host with room for many of its tasks.
	if j.job.Waiting > 1 && grades != 0 {
		last := min(bits.Len64(grades)-1, hostindex.Grade(j.needs.CPU(j.job.Waiting)))
		last += bits.TrailingZeros64(grades >> last)
		if c := l.firstIn(j, &in.Buckets[last]); c.Slots > 0 {
			best.add(c.Node, l.score(j, &c, 0))
		}
		grades &^= 1 << last
	}
	for scored := 0; grades != 0 && scored < maxBuckets; grades &= grades - 1 {
		bucket := &in.Buckets[bits.TrailingZeros64(grades)]
		top := bucket.Entries[0]
		ideal := scoring.Candidate{Node: top.Node, Slots: 1, Busy: state.NeverPays}
		ideal.Load = 1 - float64(top.Free.CPU)/float64(top.Node.Host.Facts.Capacity.CPU)
		if best[0].node != nil && !top.Node.Offer.Deprioritised && l.score(j, &ideal, 0) >= best.bestScore() {
			return
		}
		if c := l.firstIn(j, bucket); c.Slots > 0 {
			best.add(c.Node, l.score(j, &c, 0))
			scored++
		}
	}
}

func (l *shortlist) addEmptiest(j *queuedJob, in *hostindex.StageIndex, best *topTwo) {
	if in.NonEmpty == 0 {
		return
	}
	c := l.firstIn(j, &in.Buckets[bits.Len64(in.NonEmpty)-1])
	if c.Slots > 0 && c.Node != best[0].node && c.Node != best[1].node {
		best.add(c.Node, l.score(j, &c, 0))
	}
}

// firstIn returns the first host with room among a few at the front of a bucket, or else among a few from its cursor.
// If there is none, the candidate has no Slots.
func (l *shortlist) firstIn(j *queuedJob, bucket *hostindex.Bucket) scoring.Candidate {
	now := l.round.Now
	for i := range min(len(bucket.Entries), 2*maxMisses) {
		if i >= maxMisses {
			bucket.Cursor++
			i = bucket.Cursor % len(bucket.Entries)
		}
		entry := bucket.Entries[i]
		n := entry.Node
		if entry.Free.Holds(j.each) == 0 || !j.needs.Fits(n, now) {
			continue
		}
		l.fleet.Refresh(n)
		span := scale(l.backfill.span(j), j.paceOn(l.estimator, n, 0))
		if c := scoring.CandidateFor(&j.needs, n, now, now.Add(span)); c.Slots > 0 {
			return c
		}
	}
	return scoring.Candidate{}
}

// searchUnready is addUnready for one host with room, of a stage whose hosts must be waited for.
func (l *shortlist) searchUnready(j *queuedJob, in *hostindex.StageIndex, best, ready *topTwo) {
	listed := len(l.nodes)
	l.pick(j, in, 1, 0)
	if len(l.nodes) > listed {
		n := l.nodes[listed]
		l.nodes = l.nodes[:listed]
		l.addUnready(j, n, best, ready)
	}
}

// addUnready adds a host that must be waited for to best, if it beats the ready ones. It reports whether it has room.
func (l *shortlist) addUnready(j *queuedJob, n *Node, best, ready *topTwo) bool {
	c := scoring.CandidateFor(&j.needs, n, n.From, n.From.Add(j.Span))
	if c.Slots == 0 {
		return false
	}
	if score := l.score(j, &c, n.From.Sub(l.round.Now)); score < ready.bestScore() {
		best.add(n, score)
	}
	return true
}

// buildWide takes the fullest hosts with room from every model and stage, and as many as a gang needs. It is for jobs
// whose cost depends on more than one host by itself.
func (l *shortlist) buildWide(j *queuedJob, need int) (slots int) {
	for _, model := range l.index.Models {
		for stage := range model {
			slots += l.pick(j, &model[stage], minHostsPerStage, need)
		}
	}
	return slots
}

// pick appends the fullest hosts with room to nodes, until they are so many and have so many slots. It returns their
// slots.
func (l *shortlist) pick(j *queuedJob, in *hostindex.StageIndex, hosts, need int) (slots int) {
	wantsMore := func() bool { return hosts > 0 || slots < need }
	for grades := in.AtLeast(j.each.CPU); grades != 0 && wantsMore(); grades &= grades - 1 {
		bucket := &in.Buckets[bits.TrailingZeros64(grades)]
		first, misses := bucket.Cursor, 0
		for i := 0; i < len(bucket.Entries) && misses < maxMisses && wantsMore(); i++ {
			n := bucket.Entries[(first+i)%len(bucket.Entries)].Node
			l.fleet.Refresh(n)
			if fit := j.needs.Slots(n.Room(n.From, n.From.Add(j.Span)), n); fit > 0 && j.needs.Fits(n, l.round.Now) {
				l.nodes, hosts, slots = append(l.nodes, n), hosts-1, slots+fit
				continue
			}
			misses++
			if misses == i+1 { // the next search starts behind the hosts that all missed
				bucket.Cursor = (first + misses) % len(bucket.Entries)
			}
		}
	}
	return slots
}
