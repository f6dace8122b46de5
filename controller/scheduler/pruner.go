package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
)

// pruner decides which jobs a round searches for. It skips those that are known to be infeasible, and bounds the work
// that a round spends on jobs that do not start.
type pruner struct {
	round      *round
	fleet      *fleet.Fleet
	infeasible *feasibility.Cache
	backfill   *backfill

	sweep sweep
}

// effort is what a round may still spend on jobs that it does not start, counted in hosts looked at. It is in three
// allowances, so that no number of jobs that cannot start uses up what the others need.
type effort struct {
	// front goes to any job in the order of the queue. After that, fresh goes to those that have not been refused, and
	// due to those that the sweep has not reached.
	front, fresh, due int
	// current is the allowance that pays for the current job.
	current *int
	// spent is set once any has been used, skipped once a job got none, and unfinished if that job was fresh or due.
	spent, skipped, unfinished bool
}

func newEffort(hosts int) effort {
	each := maxFailedSearches * (max(hosts, smallFleet) + searchEffort)
	return effort{front: each, fresh: each, due: each}
}

func (f *effort) spend(hosts int) {
	*f.current -= hosts
	f.spent = true
}

// sweep is a series of rounds that together look at every job, where one round cannot.
type sweep struct {
	// from is its first round, and changedIn the last that ran for another cause than to continue it.
	from, changedIn uint64
	// continues is set while the next round is wanted for it.
	continues bool
}

// begin starts a round. changed says that something has changed since the last.
func (s *sweep) begin(round uint64, changed bool) {
	if changed || !s.continues {
		s.changedIn = round
	}
	s.continues = false
}

// end reports whether another round is needed, as it is until every job has been looked at since the last change.
func (s *sweep) end(round uint64, f *effort) bool {
	s.continues = f.unfinished || f.skipped && s.changedIn > s.from
	if !f.unfinished {
		s.from = round + 1
	}
	return s.continues
}

// hasEffortFor chooses the allowance that pays for a job, and reports whether the job may be looked at in this round.
func (pr *pruner) hasEffortFor(f *effort, j *queuedJob) bool {
	hasClaim := j.refusedIn == 0 && j.wait.round+1 >= pr.round.Round && j.wait.round > 0
	switch {
	case f.front > 0 || hasClaim: // a claim must not lapse
		f.current = &f.front
		return true
	case j.refusedIn == 0:
		f.current = &f.fresh
	case j.refusedIn < pr.sweep.from:
		f.current = &f.due
	default:
		f.skipped = true
		return false
	}
	if *f.current <= 0 {
		f.skipped, f.unfinished = true, true
	}
	return *f.current > 0
}

// refusedAlike refuses a job if the round has refused one that is no harder to place, and reports whether it did. It is
// all that a round does for most jobs of a long queue.
func (pr *pruner) refusedAlike(j *queuedJob) bool {
	cause, refused := pr.infeasible.Refused(&j.needs, pr.backfill.span(j))
	if refused {
		j.refusal = refusal{refusedIn: pr.round.Round, cause: cause}
	}
	return refused
}

// worthSearching reports whether the round is to search for room for a job.
func (pr *pruner) worthSearching(p *pass, j *queuedJob) bool {
	f, mayBeHead := &p.effort, !p.headClaimed
	if !f.spent && j.refusedIn == 0 { // while all jobs start, the cache would only cost time
		return pr.hasEffortFor(f, j)
	}
	pr.infeasible.Join(&j.needs)
	if pr.refusedAlike(j) || !pr.hasEffortFor(f, j) {
		return false
	}
	if pr.infeasible.KnownInfeasible(&j.needs, mayBeHead) {
		f.spend(1 + pr.infeasible.Recount(&j.needs, mayBeHead))
	}
	if pr.infeasible.KnownInfeasible(&j.needs, mayBeHead) {
		pr.refuseGroup(j, feasibility.NoRoom, 0)
		return false
	}
	return true
}

// refuse records a search that found nothing, for the job and as far as it can for similar ones.
func (pr *pruner) refuse(p *pass, j *queuedJob, cause feasibility.Cause) {
	p.effort.spend(len(pr.fleet.Nodes) + searchEffort)
	if j.replica.only != nil {
		return
	}
	mayBeHead := !p.headClaimed
	pr.infeasible.Join(&j.needs)
	if cause != feasibility.TooManyBoots && cause != feasibility.OverBudget {
		pr.infeasible.Count(&j.needs, mayBeHead)
	}
	switch {
	case pr.infeasible.KnownInfeasible(&j.needs, mayBeHead):
		pr.refuseGroup(j, feasibility.NoRoom, 0)
	case cause == feasibility.WrongPace: // each job has its own pace, so this says nothing of the others
		j.refusal = refusal{refusedIn: pr.round.Round, cause: feasibility.NoRoom}
	default:
		pr.refuseGroup(j, cause, pr.backfill.span(j))
	}
	if j.wait.round == pr.round.Round && !p.saturated {
		j.refusedIn = 0 // some of its tasks have a claim
	}
}

func (pr *pruner) refuseGroup(j *queuedJob, cause feasibility.Cause, span time.Duration) {
	pr.infeasible.Refuse(&j.needs, span, cause)
	j.refusal = refusal{refusedIn: pr.round.Round, cause: cause}
}
