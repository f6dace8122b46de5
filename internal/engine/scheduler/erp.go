package scheduler

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/internal/engine/state"
)

// Bounds on a round, in counts so that a replay does the same on any machine.
const (
	// mostDeferred is how many jobs, or parts of arrays, may be weighed without being started.
	mostDeferred = 200
	// mostSeen is how far down the queue a round looks, and mostRoomless how many sizes it remembers to have no room.
	mostSeen     = 10_000
	mostRoomless = 8
	// mostRetried is how many jobs in a row may be searched for afresh in vain before the rest keep their plans.
	mostRetried = 2
	// mostStarted is how many placements go into one batch.
	mostStarted = 1000
)

// pass is one round's way down the queue.
type pass struct {
	// deferred counts the jobs that were weighed and not started, and retried those in a row whose plans did not improve.
	deferred, retried int
	// reserved is set once the head of the queue has its claim.
	reserved bool
	// at is the place in the line of the job in hand.
	at int
}

// serveByERP gives each job in turn the hosts and the start with the lowest ERP. The first job that cannot start soon
// claims the room that it is predicted to get, and the others are backfilled around that.
func (s *Scheduler) serveByERP() {
	var p pass
	defer s.restAfter(&p)
	s.caution, s.roomless = 0, s.roomless[:0]
	for at, e := range s.line[:min(len(s.line), mostSeen)] {
		if p.at = at; !s.serveTasks(&p, e) || p.reserved && s.open <= 0 {
			return
		}
	}
}

// serveTasks serves as many of a job's tasks as it can, and reports whether the round goes on.
func (s *Scheduler) serveTasks(p *pass, e *entry) bool {
	defer e.attribute()
	if e.job.Service != nil {
		return s.serveReplicas(p, e)
	}
	if p.reserved && e.least > s.open {
		return true
	}
	for left := s.unserved(e); left > 0 && (!p.reserved || e.least <= s.open && !s.hopeless(e)); {
		if s.weighedEnough(p) || len(s.plan.Places) >= mostStarted {
			s.stale = len(s.plan.Places) > 0
			return false
		}
		if p.retried >= mostRetried && s.stillHolds(e, left) {
			s.postpone(e, &e.planned, true)
			p.deferred++
			return true
		}
		planned := e.planned.exists()
		tasks, started, soon := s.serveMixed(p, e, left)
		p.count(planned, started)
		if !soon {
			return p.reserved || s.block(p, e, tasks > 0)
		}
		left = min(left-tasks, s.allowed(e)) // the rest of its batch may have spent its owner's quota
	}
	return true
}

func (p *pass) count(planned, started bool) {
	if !started {
		p.deferred++
	}
	if planned && started {
		p.retried = 0
	} else if planned {
		p.retried++
	}
}

// block notes that the head of the queue cannot start soon, and reports whether others may pass it. One that could not
// even claim room, as when its hosts are drained, leaves the head to the next.
func (s *Scheduler) block(p *pass, e *entry, claimed bool) bool {
	if !claimed {
		return e.wait.round != s.round || e.wait.cause != forBudget || !s.starving(e)
	}
	p.reserved, s.caution = true, s.now.Sub(e.since)
	s.backlog.blocked, s.backlog.since = true, e.since
	return true
}

// serve starts or claims room for some of a job's tasks. soon is false if the job must wait for others to end, and it
// then gets a claim only if it is the head of the queue.
func (s *Scheduler) serve(e *entry, left int, head bool) (tasks int, started, soon bool) {
	q, need := &s.search, e.need(left)
	s.begin(e, need, true, head)
	e.planned.shares = e.planned.shares[:0]
	awake := s.now
	for _, n := range q.nodes {
		awake = max(awake, n.from)
	}
	earliest := s.now
	if soon = s.slotsAt(e, s.now) >= need; !soon {
		if soon = s.slotsAt(e, awake) >= need; !soon && !head {
			s.noteRoomless(e, need)
			return 0, false, false
		}
		limit := state.Never
		if soon {
			limit = awake
		}
		moments := s.moments(limit)
		at := s.firstWithRoom(e, moments, need)
		if at == len(moments) {
			return 0, false, false
		}
		earliest = moments[at]
	}
	s.refresh(e)
	s.ledger.refused = false
	s.weigh(e, left, earliest)
	latest, couldStart := max(s.patience(e), earliest), q.best.exists()
	if !couldStart || soon && earliest > s.now && e.prediction.Runs == 0 { // among boots, the first is not the best
		latest = max(latest, awake)
	}
	if q.short && couldStart { // a shortlist's hosts have room, and are not worth waiting on for more
		latest = max(min(latest, awake), earliest)
	}
	s.weighLater(e, left, earliest, latest, awake)

	switch {
	case !q.best.exists():
		if s.ledger.refused {
			e.wait = wait{round: s.round, cause: forBudget}
		}
		return 0, false, false
	case q.best.start == s.now && e.prediction.Runs == 0:
		s.start(e, &q.best, q.reason("lowest ERP among hosts with room, for want of history"))
	case q.best.start == s.now:
		s.start(e, &q.best, q.reason("lowest ERP"))
	default:
		e.byChoice = couldStart && (earliest == s.now || q.best.start > awake)
		if s.postpone(e, &q.best, soon); soon && q.best.tasks() == left {
			e.planned, q.best.shares = q.best, append(e.planned.shares, q.best.shares...)
		}
	}
	return q.best.tasks(), q.best.start == s.now, soon
}

// noteRoomless remembers a job for which the hosts have no room at all, whatever is claimed.
func (s *Scheduler) noteRoomless(e *entry, need int) {
	for _, n := range s.search.nodes {
		need -= e.slots(n.free, n)
	}
	spec := &e.job.Spec
	if need > 0 && len(s.roomless) < mostRoomless && len(spec.Hosts) == 0 && !spec.OnePerHost() && !spec.Exclusive &&
		len(s.state.Windows) == 0 && spec.Service == nil && len(spec.Excluded()) == 0 {
		s.roomless = append(s.roomless, e)
	}
}

// hopeless reports whether a job is at least as hard to place as one that has found no room. Passing over those keeps a
// long queue for one kind of host from using up a round, and with it the turn of jobs for another kind.
func (s *Scheduler) hopeless(e *entry) bool {
	return slices.ContainsFunc(s.roomless, func(other *entry) bool {
		a, b := &e.job.Spec, &other.job.Spec
		return e.each.CPU >= other.each.CPU && e.each.Memory >= other.each.Memory && !a.Maintenance &&
			e.need(e.job.Waiting) >= other.need(other.job.Waiting) && slices.Equal(a.Arch, b.Arch) &&
			slices.Equal(a.Platforms, b.Platforms) && a.GPUs == b.GPUs && a.FPGAs >= b.FPGAs && a.GPUType == b.GPUType &&
			a.Constraint == b.Constraint && slices.Equal(a.Partition, b.Partition) && e.crowds == other.crowds &&
			(!a.Exclusive || !s.anyGPUs)
	})
}

// postpone claims an option that starts later.
func (s *Scheduler) postpone(e *entry, choice *option, soon bool) {
	s.reserve(e, choice, choice.start)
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
	return !slices.ContainsFunc(plan.shares, func(share share) bool {
		n := share.node
		if !e.suits(n) || !s.clear(e, n) {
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
