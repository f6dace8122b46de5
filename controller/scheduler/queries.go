package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Queued returns the number of jobs with tasks to place.
func (s *Scheduler) Queued() int { return len(s.queue.sorted) }

// NextAttempts returns the first of some unused attempt IDs.
func (s *Scheduler) NextAttempts(count int) protocol.AttemptID { return s.planner.nextAttempts(count) }

// Waiting says why a job's pending tasks have not started, as of a time. It is zero if there are none.
func (s *Scheduler) Waiting(job *state.Job, now state.Time) protocol.WaitReason {
	j := s.jobs[job.ID]
	if j == nil || job.Waiting == 0 {
		return protocol.WaitReason{}
	}
	return s.explainer.explain(j, now)
}

// Quote returns the contracts that a job could have, with notes for its owner. It books nothing. The job must be
// flexible and name its goal.
func (s *Scheduler) Quote(job *state.Submission, now state.Moment) (state.Quote, *protocol.Error) {
	return s.drafter.quote(job, now)
}

// CompleteAccept fills in the command that accepts an offer, and holds its room until Committed, or says why the offer
// is stale. An offer whose start has passed, or whose hosts no longer have time to boot, begins that much later.
func (s *Scheduler) CompleteAccept(c *state.Accept, now state.Time) *protocol.Error {
	return s.drafter.completeAccept(c, now)
}

// Slowdown returns how many times as long the rest of an attempt would take on another host and platform.
func (s *Scheduler) Slowdown(attempt *state.Attempt, from, to *Node, platform protocol.Platform) float64 {
	j := s.jobs[attempt.Job().ID]
	accepted := j.job.Spec.Platforms
	return j.paceOn(s.estimator, to, slices.Index(accepted, platform)) /
		j.paceOn(s.estimator, from, slices.Index(accepted, attempt.Platform))
}

// Remaining returns how long an attempt is expected to go on.
func (s *Scheduler) Remaining(attempt *state.Attempt, now state.Time) time.Duration {
	return s.estimator.Remaining(&s.jobs[attempt.Job().ID].Estimate, attempt, now)
}

// Vacancy returns how many more of a service's replicas a host could be given, if need be once it is awake.
func (s *Scheduler) Vacancy(job *state.Job, n *Node, now state.Time) int {
	j := s.jobs[job.ID]
	closing := n.Offer.Closes != 0 && now.Add(n.ReadyIn(now)+LeaveAhead(job)) > n.Offer.Closes
	if j == nil || n.Offer.Deprioritised || closing || !j.needs.Eligible(n) {
		return 0
	}
	if slots := j.needs.Slots(s.fleet.FreeNow(n), n); !job.Spec.Exclusive || slots == 0 {
		return slots
	}
	return 1 // the rest of the host is the task's too
}
