package scheduler

import (
	"math"
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// hostSearch compares the ways to run one job's tasks. It takes no room. begin lists the hosts, each scoreStart tries
// them at one time, and best is the result, which is valid until the next begin.
type hostSearch struct {
	round        *round
	fleet        *fleet.Fleet
	ledger       *budget.Ledger
	scorer       *scoring.Scorer
	estimator    *estimate.Estimator
	backfill     *backfill
	bookings     *bookings
	interference *interference
	shortlist    shortlist

	// nodes are the listed hosts. Unless shortlisted is set, they are all that the job fits.
	nodes       []*Node
	shortlisted bool
	best, trial option
	// runnerUp is the first host of the best option that begins with another host than best does.
	runnerUp      *Node
	runnerUpScore float64

	// lastAsleep is the last sleeping host that scoreHosts has met.
	lastAsleep *Node
	// These are buffers.
	bids      []bid
	gangHosts []gangHost
	times     []state.Time
}

// begin lists the hosts for a job of which need tasks must start together. With mayShortlist, a large fleet gives only
// a few good hosts, unless those are too few or the job has constraints.
func (q *hostSearch) begin(j *queuedJob, need int, mayShortlist bool) {
	j.needs.RefreshKeptCores(q.fleet)
	q.nodes, q.best.shares, q.runnerUp = q.nodes[:0], q.best.shares[:0], nil
	if n := j.replica.only; n != nil {
		q.nodes, q.shortlisted = append(q.nodes, n), true
		return
	}
	q.shortlisted = mayShortlist && len(q.fleet.Nodes) > smallFleet && !j.needs.HasConstraints() &&
		q.shortlist.build(j, need) >= need
	if q.shortlisted {
		q.nodes = append(q.nodes, q.shortlist.nodes...)
	} else {
		for _, n := range q.fleet.Nodes {
			if j.needs.Fits(n, q.round.Now) {
				q.fleet.Refresh(n)
				q.nodes = append(q.nodes, n)
			}
		}
	}
	q.dropDeprioritised(j, need)
}

// dropDeprioritised takes the hosts that may be broken off the list, if the others could ever hold the job.
func (q *hostSearch) dropDeprioritised(j *queuedJob, need int) {
	if !slices.ContainsFunc(q.nodes, deprioritised) {
		return
	}
	slots := 0
	for _, n := range q.nodes {
		if !n.Offer.Deprioritised {
			slots += n.Host.Facts.Capacity.Holds(j.each)
		}
	}
	if slots >= need {
		q.nodes = slices.DeleteFunc(q.nodes, deprioritised)
	}
}

func deprioritised(n *Node) bool { return n.Offer.Deprioritised }

// scoreStart tries the ways to start up to left of a job's tasks at a time, on each platform that it accepts.
func (q *hostSearch) scoreStart(j *queuedJob, left int, start state.Time) {
	for index, platform := range j.job.Spec.Platforms {
		if j.needs.Together(left) > 1 {
			q.scoreGang(j, left, start, platform)
		} else {
			q.scoreHosts(j, left, start, index)
		}
	}
}

// scoreHosts tries each host by itself, on the platform with this index in the job's list.
func (q *hostSearch) scoreHosts(j *queuedJob, left int, start state.Time, index int) {
	platform := j.job.Spec.Platforms[index]
	q.lastAsleep = nil
	for _, n := range q.nodes {
		if n.From > start || start == q.round.Now && n.Free().CPU < j.each.CPU || !n.Host.Facts.Platforms.Has(platform) ||
			!j.needs.EndsBeforeMaintenance(n, start) || q.duplicate(n) {
			continue
		}
		pace := j.paceOn(q.estimator, n, index)
		runtime, span := scale(j.Mean, pace), scale(q.backfill.span(j), pace)
		c := scoring.CandidateFor(&j.needs, n, start, start.Add(span))
		q.ledger.BeginTrial()
		tasks := q.ledger.Afford(n, j.each.CPU, min(c.Slots, left))
		if tasks <= 0 {
			continue
		}
		energy := q.scorer.Cost(&c, j.needs.CPU(tasks), runtime)
		q.trial = option{
			start: start, platform: platform, shares: append(q.trial.shares[:0], share{n, tasks}), runtime: runtime,
			span: span, energy: energy, score: q.scorer.Score(energy/protocol.Joules(tasks), start, runtime),
		}
		if j.class != 0 {
			q.interference.addSlowdown(j, &q.trial)
		}
		q.keepTrial()
	}
}

// duplicate reports whether a host is asleep and identical to the last sleeping one, and so would score the same.
func (q *hostSearch) duplicate(n *Node) bool {
	if n.Offer.Availability != Asleep || len(n.Claims) > 0 || q.ledger.Covers(n) {
		return false
	}
	last := q.lastAsleep
	q.lastAsleep = n
	if last == nil || last.Model != n.Model || last.Offer != n.Offer || last.Free() != n.Free() {
		return false
	}
	a, b := last.Host.Model(), n.Host.Model()
	return a.OffWatts == b.OffWatts && a.Boot == b.Boot && a.Shutdown == b.Shutdown && slices.Equal(a.Watts, b.Watts)
}

// keepTrial makes the trial the best option or the runner-up, if it beats those.
func (q *hostSearch) keepTrial() {
	if !q.best.exists() || q.trial.score < q.best.score {
		q.best, q.trial = q.trial, q.best
	}
	if q.trial.exists() && q.trial.shares[0].node != q.best.shares[0].node &&
		(q.runnerUp == nil || q.runnerUp == q.best.shares[0].node || q.trial.score < q.runnerUpScore) {
		q.runnerUp, q.runnerUpScore = q.trial.shares[0].node, q.trial.score
	}
}

// reason explains the best option. It must be called before that takes its room.
func (q *hostSearch) reason(j *queuedJob, rule string) state.Reason {
	reason := state.Reason{Rule: rule, Hosts: q.census(j)}
	if q.runnerUp != nil && q.runnerUp != q.best.shares[0].node {
		reason.RunnerUp, reason.Margin = q.runnerUp.Host.Name, math.Exp(min(q.runnerUpScore-q.best.score, 20))
	}
	return reason
}

// census counts the hosts by why they were or were not compared.
func (q *hostSearch) census(j *queuedJob) (census state.Census) {
	if q.shortlisted {
		return state.Census{Weighed: len(q.nodes), Passed: len(q.fleet.Nodes) - len(q.nodes)}
	}
	for _, n := range q.fleet.Nodes {
		switch {
		case !j.needs.Matches(n) || j.needs.SlotsIfEmpty(n) == 0:
			census.Unsuited++
		case !j.needs.Eligible(n):
			census.Unavailable++
		case j.needs.Slots(n.Free(), n) == 0:
			census.Full++
		default:
			census.Weighed++
		}
	}
	return census
}
