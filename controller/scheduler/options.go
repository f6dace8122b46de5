package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// option is one way to run tasks of a job. It is none if it has no shares.
type option struct {
	start    state.Time
	platform protocol.Platform
	shares   []share
	// runtime is the expected one, and span the one for which room is kept.
	runtime, span time.Duration
	energy        protocol.Joules
	score         float64
}

type share struct {
	node  *Node
	tasks int
}

func (o *option) exists() bool { return len(o.shares) > 0 }

// end is always after the start, or the option's room would count as free again at once.
func (o *option) end() state.Time { return o.start.Add(max(o.span, 1)) }

func (o *option) tasks() (count int) {
	for _, share := range o.shares {
		count += share.tasks
	}
	return count
}

// search holds the options of the job in hand, and buffers that are reused from job to job.
type search struct {
	nodes []*Node
	// short is set if nodes is a shortlist.
	short       bool
	best, trial option
	// runnerUp is the first host of the best option that begins with another host than best does.
	runnerUp      *Node
	runnerUpScore float64

	// cause is why the last search found nothing.
	cause cause
	// awaited is the host that is not ready on which the round last claimed room.
	awaited *Node
	twin    *Node
	bids    []bid
	roomy   []roomy
	times   []state.Time
	places  []string
}

// offered reports whether a host may be weighed for a job in this round.
func (s *Scheduler) offered(e *entry, n *Node) bool {
	return e.suits(n) && s.clear(e, n) &&
		(len(e.job.Spec.Ports) == 0 || n.portsGiven != s.round && !n.Host.PortTaken(&e.job.Spec))
}

// picky reports whether a job may suit so few hosts of a model that a shortlist would miss them.
func (e *entry) picky() bool {
	spec := &e.job.Spec
	return len(spec.Hosts)+len(spec.Partition)+len(spec.Constraint)+len(spec.Excluded()) > 0 || spec.GPUs+spec.FPGAs > 0
}

// begin starts the search for a job. On a large fleet it takes a shortlist if it may. If that is too short for the job,
// or the job is picky, it takes all that suit it.
func (s *Scheduler) begin(e *entry, need int, short bool) {
	q := &s.search
	s.judgeCrowding(e)
	q.nodes, q.best.shares, q.runnerUp = q.nodes[:0], q.best.shares[:0], nil
	if n := e.replica.only; n != nil {
		q.nodes, q.short = append(q.nodes, n), true
		return
	}
	q.short = short && len(s.nodes) > smallFleet && !e.picky() && s.shortlist(e, need) >= need
	if !q.short {
		q.nodes = q.nodes[:0]
		for _, n := range s.nodes {
			if s.offered(e, n) {
				s.visit(n)
				q.nodes = append(q.nodes, n)
			}
		}
	}
	trusted := 0
	shunned := slices.ContainsFunc(q.nodes, func(n *Node) bool { return n.offer.Deprioritised })
	if !shunned {
		return
	}
	for _, n := range q.nodes {
		if !n.offer.Deprioritised {
			trusted += n.Host.Facts.Capacity.Holds(e.each)
		}
	}
	if trusted >= need {
		q.nodes = slices.DeleteFunc(q.nodes, func(n *Node) bool { return n.offer.Deprioritised })
	}
}

// keep compares the trial with the best option so far.
func (q *search) keep() {
	if !q.best.exists() || q.trial.score < q.best.score {
		q.best, q.trial = q.trial, q.best
	}
	if q.trial.exists() && q.trial.shares[0].node != q.best.shares[0].node &&
		(q.runnerUp == nil || q.runnerUp == q.best.shares[0].node || q.trial.score < q.runnerUpScore) {
		q.runnerUp, q.runnerUpScore = q.trial.shares[0].node, q.trial.score
	}
}

func (q *search) reason(rule string) state.Reason {
	reason := state.Reason{Rule: rule}
	if q.runnerUp != nil && q.runnerUp != q.best.shares[0].node {
		reason.RunnerUp, reason.Margin = q.runnerUp.Host.Name, math.Exp(min(q.runnerUpScore-q.best.score, 20))
	}
	return reason
}

// weigh tries the ways to start tasks of a job at a time, on each platform that it accepts.
func (s *Scheduler) weigh(e *entry, left int, start state.Time) {
	for index, platform := range e.job.Spec.Platforms {
		if e.need(left) > 1 {
			s.weighGang(e, left, start, platform)
		} else {
			s.weighHosts(e, left, start, index)
		}
	}
}

// weighHosts tries each host by itself, on the platform with this index in the job's list.
func (s *Scheduler) weighHosts(e *entry, left int, start state.Time, index int) {
	q, platform := &s.search, e.job.Spec.Platforms[index]
	q.twin = nil
	for _, n := range q.nodes {
		if n.from > start || start == s.now && n.free.CPU < e.each.CPU || !n.Host.Facts.Platforms.Has(platform) ||
			!e.clearAt(n, start) || q.twinSeen(n) {
			continue
		}
		pace := s.pace(e, n, index)
		runtime, span := scale(e.mean, pace), scale(s.span(e), pace)
		b := e.bidFor(n, start, start.Add(span))
		s.ledger.beginTrial()
		if tasks := s.ledger.afford(n, e.each.CPU, min(b.slots, left)); tasks > 0 {
			energy := s.cost(&b, e.each.CPU*protocol.CPU(tasks), runtime)
			q.trial = option{
				start: start, platform: platform, shares: append(q.trial.shares[:0], share{n, tasks}), runtime: runtime,
				span: span, energy: energy, score: s.score(energy/protocol.Joules(tasks), start, runtime),
			}
			if e.class != 0 {
				s.contend(e, &q.trial)
			}
			q.keep()
		}
	}
}

// twinSeen reports whether a host is asleep and no different from the last sleeping one that was weighed.
func (q *search) twinSeen(n *Node) bool {
	if n.offer.Availability != Asleep || len(n.claims) > 0 || len(n.draw.budgets) > 0 {
		return false
	}
	last := q.twin
	q.twin = n
	if last == nil || last.model != n.model || last.offer != n.offer || last.free != n.free {
		return false
	}
	a, b := last.Host.Model(), n.Host.Model()
	return a.OffWatts == b.OffWatts && a.Boot == b.Boot && a.Shutdown == b.Shutdown && slices.Equal(a.Watts, b.Watts)
}

// slotsAt counts the tasks that would fit at a time, at the pace of each host.
func (s *Scheduler) slotsAt(e *entry, start state.Time) (slots int) {
	span := s.span(e)
	for _, n := range s.search.nodes {
		end := start.Add(1) // only claims make the end matter
		if len(n.claims) > 0 {
			end = start.Add(scale(span, slowdown(n.Host.Facts.MHz)))
		}
		slots += e.slots(n.room(start, end), n)
	}
	return slots
}

// moments lists in order the times after now, up to a limit, at which one of the hosts in the search gains room.
func (s *Scheduler) moments(limit state.Time) []state.Time {
	q := &s.search
	q.times = q.times[:0]
	note := func(at state.Time) {
		if at > s.now && at <= limit && (len(q.times) == 0 || at != q.times[len(q.times)-1]) {
			q.times = append(q.times, at)
		}
	}
	for _, n := range q.nodes {
		note(n.from)
		n.bookingEnds(s.now, note)
		for i := range n.stays {
			note(n.stays[i].end)
		}
		for i := range n.claims {
			note(n.claims[i].end)
		}
	}
	slices.Sort(q.times)
	q.times = slices.Compact(q.times)
	return q.times
}
