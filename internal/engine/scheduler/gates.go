package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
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
	return max(e.job.Submitted.Time, e.job.Opened, s.beginsAt(e))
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

// longestReach is how long before maintenance a job without a time limit is let start, however long it may run.
const longestReach = 24 * time.Hour

// clear reports whether a job that starts as soon as the host can be had will be gone before the host's maintenance.
func (s *Scheduler) clear(e *entry, n *Node) bool {
	if n.offer.Closes == 0 || e.job.Spec.Maintenance {
		return true
	}
	reach := e.job.Spec.TimeLimit.Std()
	if e.job.Service != nil {
		reach = LeaveAhead(e.job)
	} else if reach == 0 {
		reach = min(scale(max(e.longSpan, e.span), slowdown(n.Host.Facts.MHz)), longestReach)
	}
	if n.offer.Standing != Ready {
		reach += n.Host.Model().Boot.Time.Std()
	}
	return s.now.Add(reach) <= n.offer.Closes
}

// gated says what keeps a job's pending tasks out of the queue.
func (s *Scheduler) gated(e *entry, now state.Time) string {
	switch job := e.job; {
	case job.HeldBy != "":
		return fmt.Sprintf(`held by %s; "hepor update %d --hold=false" releases it`, job.HeldBy, job.ID)
	case job.Barrier() != nil && job.Barrier().Kind == protocol.Singleton:
		return fmt.Sprintf("waiting for job %d, which has the same name, to end", job.Barrier().Job)
	case job.Barrier() != nil:
		return fmt.Sprintf("waiting for its dependency %v", job.Barrier().Dependency)
	case job.Gated == job.Waiting:
		return fmt.Sprintf("waiting for the corresponding tasks of job %d", job.Awaits[0].Job)
	case job.Startable() == 0:
		return fmt.Sprintf("waiting at its array's limit of %d at once", job.Spec.Array.Limit())
	case e.later:
		return "waiting for its earliest start, in about " + protocol.Duration(s.beginsAt(e).Sub(now)).About()
	default:
		return "waiting for the rest of its gang to stop, to start again together"
	}
}

// barredByRule says which quota or maintenance keeps a queued job from starting, or returns "".
func (s *Scheduler) barredByRule(e *entry, now state.Time) string {
	if s.state.Allowance(e.job, state.Holding{}) < e.need(e.job.Waiting) {
		if e.job.OwnersAccount().Tasks == 0 {
			return fmt.Sprintf("waiting for a higher quota: it needs more at once than %s may now hold", e.job.Owner)
		}
		return fmt.Sprintf("waiting at the quota of %s, who holds %v", e.job.Owner, e.job.OwnersAccount().Held)
	}
	need, closes := e.need(e.job.Waiting), state.Never
	for _, n := range s.nodes {
		switch {
		case !e.suits(n):
		case !s.clear(e, n):
			closes = min(closes, n.offer.Closes)
		default:
			if need -= n.Host.Facts.Capacity.Holds(e.each); need <= 0 {
				return ""
			}
		}
	}
	if closes != state.Never {
		return fmt.Sprintf("waiting until after the maintenance that begins in about %s; with a shorter time limit it "+
			"could start before", protocol.Duration(closes.Sub(now)).About())
	}
	return ""
}
