package scheduler

import "time"

const (
	// maxFailed is how many searches of a large fleet may fail in a round, for each of the three shares of its effort.
	maxFailed = 200
	// searchEffort is what a search costs beside its hosts.
	searchEffort = 16
	// sweepPause is the time between the rounds of a sweep.
	sweepPause = 10 * time.Millisecond
)

// effort is what a round may still spend on jobs that it does not start, counted in hosts looked at. It is in three
// shares, so that no number of jobs that cannot start uses up what the others need.
type effort struct {
	// front goes to any job in the order of the queue. After that, fresh goes to those that have not been refused, and
	// due to those that the sweep has not reached.
	front, fresh, due int
	// share is the one that pays for the job in hand.
	share *int
	// spent is set once any has been used, skipped once a job got none, and unfinished if that job was fresh or due.
	spent, skipped, unfinished bool
}

// sweep is a series of rounds that together look at every job, where one round cannot.
type sweep struct {
	// from is its first round, and changedIn the last that ran for another cause than to go on with it.
	from, changedIn uint64
	// continues is set while the next round is wanted for it.
	continues bool
}

func (s *Scheduler) newEffort() effort {
	each := maxFailed * (max(len(s.nodes), smallFleet) + searchEffort)
	return effort{front: each, fresh: each, due: each}
}

func (f *effort) spend(hosts int) {
	*f.share -= hosts
	f.spent = true
}

// chooseShare reports whether a job may be looked at in this round.
func (s *Scheduler) chooseShare(f *effort, e *entry) bool {
	switch {
	case f.front > 0 || e.refusedIn == 0 && e.wait.round+1 >= s.round && e.wait.round > 0: // a claim must not lapse
		f.share = &f.front
		return true
	case e.refusedIn == 0:
		f.share = &f.fresh
	case e.refusedIn < s.sweep.from:
		f.share = &f.due
	default:
		f.skipped = true
		return false
	}
	if *f.share <= 0 {
		f.skipped, f.unfinished = true, true
	}
	return *f.share > 0
}

// refusedAlike reports whether the round has refused a job that is no harder to place. It is all that a round does
// for most jobs of a long queue.
func (s *Scheduler) refusedAlike(e *entry) bool {
	d := e.demand
	if d == nil || d.refusedIn != s.round || s.span(e) < d.span {
		return false
	}
	e.refusal = refusal{refusedIn: s.round, cause: d.cause}
	return true
}

// worthSearching reports whether the round is to search for room for a job.
func (s *Scheduler) worthSearching(p *pass, e *entry) bool {
	f := &p.effort
	if !f.spent && e.refusedIn == 0 { // where all jobs start, none needs a demand
		return s.chooseShare(f, e)
	}
	d := s.demandOf(e)
	if s.refusedAlike(e) || !s.chooseShare(f, e) {
		return false
	}
	known := d.shortage(!p.reserved)
	if known.tasks > 0 {
		f.spend(1 + s.updateShortage(e, known, !p.reserved))
	}
	if known.tasks > 0 {
		s.refuseAlike(e, forRoom, 0)
	}
	return known.tasks <= 0
}

// refuse records a search that found nothing.
func (s *Scheduler) refuse(p *pass, e *entry) {
	q := &s.search
	p.effort.spend(len(s.nodes) + searchEffort)
	if e.replica.only != nil {
		return
	}
	known := s.demandOf(e).shortage(!p.reserved)
	if q.cause != forBoots && q.cause != forBudget {
		*known = s.countShortage(e, !p.reserved)
	}
	switch {
	case known.tasks > 0:
		s.refuseAlike(e, forRoom, 0)
	case q.cause == forPace:
		e.refusal = refusal{refusedIn: s.round, cause: forRoom}
	default:
		s.refuseAlike(e, q.cause, s.span(e))
	}
	if e.wait.round == s.round && !p.overfull {
		e.refusedIn = 0 // some of its tasks have a claim
	}
}

func (s *Scheduler) refuseAlike(e *entry, cause cause, span time.Duration) {
	e.demand.refusedIn, e.demand.span, e.demand.cause = s.round, span, cause
	e.refusal = refusal{refusedIn: s.round, cause: cause}
}

// continueSweep asks for another round until every job has been looked at since the last change.
func (s *Scheduler) continueSweep(f *effort) {
	s.sweep.continues = f.unfinished || f.skipped && s.sweep.changedIn > s.sweep.from
	if s.sweep.continues {
		s.plan.Again = min(s.plan.Again, s.now.Add(sweepPause))
	}
	if !f.unfinished {
		s.sweep.from = s.round + 1
	}
}
