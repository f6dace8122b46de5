package scheduler

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/controller/state"
)

// Bounds on a round, in counts so that a replay does the same on any machine.
const (
	// maxDeferred is how many jobs, or parts of arrays, may choose a later start.
	maxDeferred = 200
	// maxRetried is how many jobs in a row may be searched for afresh in vain before the rest keep their plans.
	maxRetried = 2
	// maxStarted is how many placements go into one batch.
	maxStarted = 1000
)

// pass is one round's way down the queue.
type pass struct {
	// deferred counts the jobs that have claimed a later start, and retried those in a row whose plans did not improve.
	deferred, retried int
	// reserved is set once the head of the queue has its claim.
	reserved bool
	// overfull is set once so many have claims that the others may only start or wake a host.
	overfull bool
	// at is the place in the line of the job in hand.
	at     int
	effort effort
}

// serveByERP gives each job in turn the hosts and the start with the lowest ERP. The first job that cannot start soon
// claims the room that it is predicted to get, and the others are backfilled around that.
func (s *Scheduler) serveByERP() {
	p := pass{effort: s.newEffort()}
	s.caution = 0
	for at, e := range s.line {
		if p.reserved && e.least > s.open || s.refusedAlike(e) {
			continue
		}
		p.at = at
		if !s.serveTasks(&p, e) || p.reserved && s.open <= 0 {
			break
		}
	}
	s.continueSweep(&p.effort)
	s.restAfter(&p)
}

// serveTasks serves as many of a job's tasks as it can, and reports whether the round goes on.
func (s *Scheduler) serveTasks(p *pass, e *entry) bool {
	defer e.attribute()
	if e.job.Service != nil {
		return s.serveReplicas(p, e)
	}
	for left := s.unserved(e); left > 0 && (!p.reserved || e.least <= s.open) && s.worthSearching(p, e); {
		if s.startedEnough() {
			return false
		}
		p.overfull = p.overfull || s.deferredEnough(p)
		if p.retried >= maxRetried && !p.overfull && s.stillHolds(e, left) {
			s.postpone(e, &e.planned, true)
			p.deferred++
			return true
		}
		planned := e.planned.exists()
		tasks, started, soon := s.serveMixed(p, e, left)
		p.countRetry(planned, started)
		s.record(p, e, tasks, started, soon)
		if !soon {
			return true
		}
		left = min(left-tasks, s.allowed(e)) // the rest of its batch may have spent its owner's quota
	}
	return true
}

// startedEnough reports whether the batch is full, and if so asks for another round.
func (s *Scheduler) startedEnough() bool {
	full := len(s.plan.Places) >= maxStarted
	s.stale = s.stale || full
	return full
}

func (p *pass) countRetry(planned, started bool) {
	if planned && started {
		p.retried = 0
	} else if planned {
		p.retried++
	}
}

// record takes in what serve has done for a job. One that could not even claim room, as when its hosts are drained,
// leaves the head of the queue to the next.
func (s *Scheduler) record(p *pass, e *entry, tasks int, started, soon bool) {
	e.refusedIn = 0
	switch {
	case started:
	case tasks == 0 && !p.reserved && s.search.cause == forBudget && s.starving(e) && s.ledger.closeRefusing():
		e.wait = wait{round: s.round, cause: forBudget}
	case tasks == 0:
		s.refuse(p, e)
	case !soon:
		p.deferred++
		p.reserved, s.caution = true, s.now.Sub(e.since)
		s.backlog.blocked, s.backlog.since = true, e.since
	case p.overfull:
		p.effort.spend(len(s.nodes) + searchEffort)
		e.refusal = refusal{refusedIn: s.round, cause: forBoots}
	default:
		p.deferred++
	}
}

// serve starts or claims room for some of a job's tasks. soon is false if the job must wait for others to end, and it
// then gets a claim only if it is the head of the queue. A job for which a shortlist has nothing is shown all hosts.
func (s *Scheduler) serve(p *pass, e *entry, left int, head bool) (tasks int, started, soon bool) {
	q := &s.search
	e.planned.shares = e.planned.shares[:0]
	s.begin(e, e.need(left), true)
	tasks, started, soon = s.serveListed(p, e, left, head)
	if tasks == 0 && q.short && e.replica.only == nil && q.cause != forBoots {
		s.begin(e, e.need(left), false)
		return s.serveListed(p, e, left, head)
	}
	return tasks, started, soon
}

// serveListed is serve on the hosts of the search.
func (s *Scheduler) serveListed(p *pass, e *entry, left int, head bool) (tasks int, started, soon bool) {
	q, need, awake := &s.search, e.need(left), s.now
	for _, n := range q.nodes {
		awake = max(awake, n.from)
	}
	earliest, soon := s.earliest(e, need, awake, head)
	q.cause = forRoom
	if earliest == state.Never {
		return 0, false, false
	}
	if p.overfull && soon && earliest > s.now && !s.needsWake(e, need) {
		q.cause = forBoots
		return 0, false, false
	}
	s.refresh(e)
	s.ledger.forgetRefusals()
	s.weigh(e, left, earliest)
	latest, couldStart := max(s.patience(e), earliest), q.best.exists()
	if !couldStart || soon && earliest > s.now && e.prediction.Runs == 0 { // among boots, the first is not the best
		latest = max(latest, awake)
	}
	if q.short && couldStart { // a shortlist's hosts have room, and are not worth waiting on for more
		latest = max(min(latest, awake), earliest)
	}
	if !p.overfull || !couldStart {
		s.weighLater(e, left, earliest, latest, awake)
	}

	switch {
	case !q.best.exists():
		q.cause = forPace
		if s.ledger.refused() {
			q.cause = forBudget
		}
		return 0, false, false
	case q.best.start == s.now && e.prediction.Runs == 0:
		s.start(e, &q.best, q.reason("lowest ERP among hosts with room, for want of history"))
	case q.best.start == s.now:
		s.start(e, &q.best, q.reason("lowest ERP"))
	default:
		e.byChoice = couldStart && (earliest == s.now || q.best.start > awake)
		s.postpone(e, &q.best, soon)
		if soon && q.best.tasks() == left {
			e.planned, q.best.shares = q.best, append(e.planned.shares, q.best.shares...)
		}
	}
	return q.best.tasks(), q.best.start == s.now, soon
}

// earliest returns the first time at which the hosts of the search have room for a job, or state.Never, and whether
// that is by the time that all could be awake. Only the head of the queue may look beyond.
func (s *Scheduler) earliest(e *entry, need int, awake state.Time, head bool) (at state.Time, soon bool) {
	if s.slotsAt(e, s.now) >= need {
		return s.now, true
	}
	limit := awake
	soon = s.slotsAt(e, awake) >= need
	if !soon && !head {
		return state.Never, false
	} else if !soon {
		limit = state.Never
	}
	moments := s.moments(limit)
	if first := s.firstWithRoom(e, moments, need); first < len(moments) {
		return moments[first], soon
	}
	return state.Never, false
}

// needsWake reports whether a boot may still be asked for, and the hosts that are on or on their way are too few.
func (s *Scheduler) needsWake(e *entry, need int) bool {
	asleep := false
	for _, n := range s.search.nodes {
		slots := e.slots(n.room(n.from, n.from.Add(scale(s.span(e), slowdown(n.Host.Facts.MHz)))), n)
		if n.offer.Availability == Asleep && n.woken != s.round {
			asleep = asleep || slots > 0
		} else if n.offer.Availability != Stopping {
			need -= slots
		}
	}
	return need > 0 && asleep && len(s.plan.Wakes) < s.state.Settings.BootsAtOnce
}

// postpone claims an option that starts later.
func (s *Scheduler) postpone(e *entry, choice *option, soon bool) {
	s.reserve(e, choice, choice.start)
	if soon {
		s.spendQuota(e, choice)
	} else {
		s.promiseQuota(e, choice)
	}
	if soon && e.wait.cause == forRoom { // what it waits for may not end as predicted
		s.plan.Again = min(s.plan.Again, choice.start)
		if e.byChoice {
			e.wait.cause = forFrugal
		}
	}
}

// stillHolds reports whether what an earlier round planned for a job can be had as planned.
func (s *Scheduler) stillHolds(e *entry, left int) bool {
	plan := &e.planned
	if !plan.exists() || plan.start <= s.now.Add(overdue) || plan.tasks() != left || len(s.ledger.budgets) > 0 {
		return false
	}
	s.judgeCrowding(e)
	return !slices.ContainsFunc(plan.shares, func(share share) bool {
		n := share.node
		if !e.suits(n) || !s.clear(e, n) || !e.clearAt(n, plan.start) {
			return true
		}
		s.visit(n)
		return e.slots(n.room(plan.start, plan.start.Add(plan.span)), n) < share.tasks
	})
}

// weighLater tries a few later starts: when the sleeping hosts could be up, and at growing distances up to the latest.
func (s *Scheduler) weighLater(e *entry, left int, earliest, latest, awake state.Time) {
	if latest == earliest {
		return
	}
	moments, tried := s.moments(latest), earliest
	reach := latest.Sub(earliest)
	marks := [...]state.Time{awake, earliest.Add(reach / 16), earliest.Add(reach / 4), latest}
	slices.Sort(marks[:])
	for _, mark := range marks {
		at := sort.Search(len(moments), func(i int) bool { return moments[i] > mark })
		if at > 0 && moments[at-1] > tried {
			tried = moments[at-1]
			s.weigh(e, left, tried)
		}
	}
}
