package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// beginsAt returns when a job's earliest start comes, going by the wall clock.
func (s *Scheduler) beginsAt(e *entry) state.Time {
	if e.job.NotBefore == 0 {
		return 0
	}
	return s.state.TimeOf(e.job.NotBefore)
}

// opened returns when a job became free to start, which is when the window of a flexible one began.
func (s *Scheduler) opened(e *entry) state.Time {
	return max(e.job.Submitted.Time, e.job.EligibleAt, s.beginsAt(e))
}

// early reports whether a job's earliest start is still to come, and if so has it looked at again then.
func (s *Scheduler) early(e *entry) bool {
	if s.beginsAt(e) <= max(s.now, s.state.Clock.Time) {
		return false
	}
	if !e.later {
		at, _ := slices.BinarySearchFunc(s.later, e, func(a, b *entry) int {
			return cmp.Or(cmp.Compare(a.job.NotBefore, b.job.NotBefore), cmp.Compare(a.job.ID, b.job.ID))
		})
		e.later, s.later, s.stale = true, slices.Insert(s.later, at, e), true
	}
	return true
}

// admitDue queues the jobs whose earliest start has come.
func (s *Scheduler) admitDue() {
	for len(s.later) > 0 {
		e := s.later[0]
		if at := s.beginsAt(e); at > s.now && !e.job.State.Ended() {
			s.plan.Again = min(s.plan.Again, at)
			return
		}
		s.later, e.later = s.later[1:], false
		s.JobChanged(e.job)
	}
}

// gated says what keeps a job's pending tasks out of the queue.
func (s *Scheduler) gated(e *entry, now state.Time) protocol.WaitReason {
	switch job := e.job; {
	case job.HeldBy != "":
		return because(protocol.WaitHeld, fmt.Sprintf(`held by %s; "hepor update %d --hold=false" releases it`, job.HeldBy, job.ID))
	case job.BlockingDependency() != nil && job.BlockingDependency().Kind == protocol.Singleton:
		return because(protocol.WaitSingleton,
			fmt.Sprintf("waiting for job %d, which has the same name, to end", job.BlockingDependency().Job))
	case job.BlockingDependency() != nil:
		return because(protocol.WaitDependency,
			fmt.Sprintf("waiting for its dependency %v", job.BlockingDependency().Dependency))
	case job.BlockedTasks == job.Waiting:
		return because(protocol.WaitDependency, fmt.Sprintf("waiting for the corresponding tasks of job %d", job.Awaits[0].Job))
	case job.Startable() == 0:
		return because(protocol.WaitArrayLimit, fmt.Sprintf("waiting at its array's limit of %d at once", job.Spec.Array.Limit()))
	case e.later:
		return because(protocol.WaitBeginTime, "waiting for its earliest start, in about "+protocol.Duration(s.beginsAt(e).Sub(now)).About())
	default:
		return because(protocol.WaitGangStopping, "waiting for the rest of its gang to stop, to start again together")
	}
}
