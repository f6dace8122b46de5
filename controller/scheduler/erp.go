package scheduler

import (
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// erpPlacer is the default policy. It gives each job in turn the hosts and the start with the lowest product of energy
// and response time (ERP). The first job that cannot start soon claims the room that it is predicted to get, and the
// others are backfilled around that.
type erpPlacer struct {
	state        *state.State
	round        *round
	fleet        *fleet.Fleet
	ledger       *budget.Ledger
	estimator    *estimate.Estimator
	quotas       *quotas
	backlog      *backlog
	backfill     *backfill
	planner      *planner
	search       *hostSearch
	interference *interference
	// fcfs is set if it places only the services of an easyPlacer.
	fcfs bool

	pruner   pruner
	throttle throttle
	batch    batch
}

// pass is the progress of one round through the queue.
type pass struct {
	// rest is the queue from the current job on.
	rest []*queuedJob
	// deferred counts the jobs that have claimed a later start.
	deferred int
	// retried counts the consecutive jobs for which a new search found no earlier start than the last round had planned.
	retried int
	// headClaimed is set once the head of the queue has its claim.
	headClaimed bool
	// saturated is set once so many jobs have claims that the others may only start or wake a host.
	saturated bool
	effort    effort
}

// outcome is what came of one search for a job.
type outcome struct {
	// tasks is how many have started or have a claim. If there are none, cause says why.
	tasks int
	cause feasibility.Cause
	// started is set if the tasks start now. soon is also set if they only wait for a boot, or for a cheaper host.
	started, soon bool
}

func (e *erpPlacer) placeAll(roundQueue []*queuedJob) {
	p := pass{effort: newEffort(len(e.fleet.Nodes))}
	e.backfill.headWaited = 0
	for at, j := range roundQueue {
		if p.headClaimed && j.minCPU > e.round.openCPU || e.pruner.refusedAlike(j) {
			continue
		}
		p.rest = roundQueue[at:]
		if !e.placeJob(&p, j) || p.headClaimed && e.round.openCPU <= 0 {
			break
		}
	}
	if e.pruner.sweep.end(e.round.Round, &p.effort) {
		e.round.againAt(e.round.Now.Add(sweepPause))
	}
	e.throttle.pauseAfter(p.deferred)
}

// placeJob places as many of a job's tasks as it can, and reports whether the round goes on.
func (e *erpPlacer) placeJob(p *pass, j *queuedJob) bool {
	defer j.attribute()
	if j.job.Service != nil {
		return e.placeReplicas(p, j)
	}
	left := e.batch.unplaced(j)
	for left > 0 && (!p.headClaimed || j.minCPU <= e.round.openCPU) && e.pruner.worthSearching(p, j) {
		if e.planner.full() {
			return false
		}
		p.saturated = p.saturated || e.throttle.saturated(p.deferred)
		if p.retried >= maxRetried && !p.saturated && e.planStillHolds(j, left) {
			e.postpone(j, &j.planned, true)
			p.deferred++
			return true
		}
		hadPlan := j.planned.exists()
		got := e.placeWithBatch(p, j, left)
		if hadPlan && got.started {
			p.retried = 0
		} else if hadPlan {
			p.retried++
		}
		e.record(p, j, got)
		if !got.soon {
			return true
		}
		left = min(left-got.tasks, e.quotas.allowed(j)) // the rest of its batch may have spent its owner's quota
	}
	return true
}

// record enters an outcome into the pass. A job that could not even claim room, as when its hosts are drained, leaves
// the head of the queue to the next.
func (e *erpPlacer) record(p *pass, j *queuedJob, got outcome) {
	j.refusedIn = 0
	switch {
	case got.started:
	case got.tasks == 0:
		if !p.headClaimed && got.cause == feasibility.OverBudget && e.claimBudgets(j) {
			j.wait = wait{round: e.round.Round, code: protocol.WaitBudget}
		} else {
			e.pruner.refuse(p, j, got.cause)
		}
	case !got.soon:
		p.deferred++
		p.headClaimed, e.backfill.headWaited = true, e.round.Now.Sub(j.since)
		e.backlog.block(j)
	case p.saturated:
		p.effort.spend(len(e.fleet.Nodes) + searchEffort)
		j.refusal = refusal{refusedIn: e.round.Round, cause: feasibility.TooManyBoots}
	default:
		p.deferred++
	}
}

// claimBudgets closes the budgets that hold a job back to the jobs behind it, if it has waited long and they could ever
// admit it. It reports whether it closed any.
func (e *erpPlacer) claimBudgets(j *queuedJob) bool {
	if e.round.Now.Sub(j.since) <= starvingAfter || !e.ledger.CouldEverAfford(&j.needs, e.search.nodes) {
		return false
	}
	return e.ledger.CloseRefusing()
}

// placeWithBatch is place for a job that may have a class. ERP chooses the host and start of its first task. The batch
// then picks the waiting tasks that would best fill that host, and they are placed next, each by its own ERP.
func (e *erpPlacer) placeWithBatch(p *pass, j *queuedJob, left int) outcome {
	if e.interference.classOf(j) == 0 || p.saturated || !e.batch.gather(p.rest, left) {
		return e.placeByClass(p, j, left, !p.headClaimed)
	}
	got := e.placeByClass(p, j, 1, !p.headClaimed)
	if !got.soon {
		return got
	}
	first := &e.search.best
	n := first.shares[0].node
	e.batch.members[0].left--
	e.batch.choose(n, n.Room(first.start, first.start.Add(first.span)))
	e.interference.batchLeader = j.job.ID
	for _, m := range e.batch.members {
		chosen := min(m.chosen, e.quotas.allowed(m.queuedJob))
		if chosen == 0 || p.deferred >= maxDeferred {
			continue
		}
		follower := e.placeByClass(p, m.queuedJob, chosen, false)
		if !follower.started {
			p.deferred++
		}
		if m.queuedJob == j {
			got.tasks += follower.tasks
		} else {
			m.batched += follower.tasks
		}
	}
	e.interference.batchLeader = 0
	return got
}

// placeByClass is place, and counts the tasks in their hosts' mix of classes.
func (e *erpPlacer) placeByClass(p *pass, j *queuedJob, left int, mayBeHead bool) outcome {
	got := e.place(p, j, left, mayBeHead)
	if got.soon && e.interference.classOf(j) != 0 {
		for _, share := range e.search.best.shares {
			e.interference.mixOn(share.node)[j.class] += j.needs.CPU(share.tasks)
		}
	}
	return got
}

// place starts or claims room for up to left of a job's tasks, and leaves its choice in search.best. A job that must
// wait for others to end gets a claim only if it may be the head of the queue. If a shortlist has nothing for the job,
// all hosts are tried.
func (e *erpPlacer) place(p *pass, j *queuedJob, left int, mayBeHead bool) outcome {
	j.planned.shares = j.planned.shares[:0]
	e.search.begin(j, j.needs.Together(left), true)
	got := e.placeOnListed(p, j, left, mayBeHead)
	if got.tasks == 0 && e.search.shortlisted && j.replica.only == nil && got.cause != feasibility.TooManyBoots {
		e.search.begin(j, j.needs.Together(left), false)
		return e.placeOnListed(p, j, left, mayBeHead)
	}
	return got
}

// placeOnListed is place on the hosts that the search has listed.
func (e *erpPlacer) placeOnListed(p *pass, j *queuedJob, left int, mayBeHead bool) outcome {
	q, now, need := e.search, e.round.Now, j.needs.Together(left)
	allUp := q.allUp()
	earliest, soon := q.earliest(j, need, allUp, mayBeHead)
	if earliest == state.Never {
		return outcome{cause: feasibility.NoRoom}
	}
	if p.saturated && soon && earliest > now &&
		(len(e.round.plan.Wakes) >= e.state.Settings.BootsAtOnce || !q.needsWake(j, need)) {
		return outcome{cause: feasibility.TooManyBoots}
	}
	if e.estimator.Outdated(&j.Estimate) {
		e.estimator.Predict(&j.Estimate)
		j.updateRequirements()
	}
	e.ledger.ForgetRefusals()
	q.scoreStart(j, left, earliest)
	couldStart := q.best.exists()
	latest := max(e.latestStart(j), earliest)
	if !couldStart || soon && earliest > now && j.Prediction.Runs == 0 { // the first host to boot may not be the best
		latest = max(latest, allUp)
	}
	if q.shortlisted && couldStart {
		// Every shortlisted host has room already, so only a boot is worth waiting for.
		latest = max(min(latest, allUp), earliest)
	}
	if !p.saturated || !couldStart {
		q.scoreLaterStarts(j, left, earliest, latest, allUp)
	}

	switch {
	case !q.best.exists() && e.ledger.Refused():
		return outcome{cause: feasibility.OverBudget}
	case !q.best.exists():
		return outcome{cause: feasibility.WrongPace}
	case q.best.start == now:
		e.startBest(j)
	default:
		j.byChoice = couldStart && (earliest == now || q.best.start > allUp)
		e.postpone(j, &q.best, soon)
		if soon && q.best.tasks() == left {
			j.planned, q.best.shares = q.best, append(j.planned.shares, q.best.shares...)
		}
	}
	return outcome{tasks: q.best.tasks(), started: q.best.start == now, soon: soon}
}

// latestStart returns the latest start that a job may choose in order to save energy. A job without history starts at
// once if it can.
func (e *erpPlacer) latestStart(j *queuedJob) state.Time {
	if j.Prediction.Runs == 0 {
		return e.round.Now
	}
	return j.since.Add(e.backlog.maxDelay(j))
}

func (e *erpPlacer) startBest(j *queuedJob) {
	rule := "lowest ERP"
	if j.Prediction.Runs == 0 {
		rule = "lowest ERP among hosts with room, for want of history"
	}
	reason := e.search.reason(j, rule)
	if !e.fcfs {
		reason.Neighbours = e.interference.neighbours(j, &e.search.best)
	}
	e.planner.start(j, &e.search.best, reason)
}

// postpone claims an option that starts later.
func (e *erpPlacer) postpone(j *queuedJob, choice *option, soon bool) {
	e.planner.reserve(j, choice, choice.start)
	if !soon {
		e.quotas.claimForHead(j, choice)
		return
	}
	e.quotas.spend(j, choice)
	if j.wait.code == protocol.WaitReserved { // what it waits for may not end as predicted
		e.round.againAt(choice.start)
		if j.byChoice {
			j.wait.code = protocol.WaitCheaperHost
		}
	}
}

// planStillHolds reports whether what an earlier round planned for a job can be had as planned.
func (e *erpPlacer) planStillHolds(j *queuedJob, left int) bool {
	plan, now := &j.planned, e.round.Now
	if !plan.exists() || plan.start <= now.Add(fleet.MinWait) || plan.tasks() != left || e.ledger.Active() {
		return false
	}
	j.needs.RefreshKeptCores(e.fleet)
	return !slices.ContainsFunc(plan.shares, func(share share) bool {
		n := share.node
		if !j.needs.Eligible(n) || !j.needs.AvoidsMaintenance(n, now) || !j.needs.EndsBeforeMaintenance(n, plan.start) {
			return true
		}
		e.fleet.Refresh(n)
		return j.needs.Slots(n.Room(plan.start, plan.start.Add(plan.span)), n) < share.tasks
	})
}
