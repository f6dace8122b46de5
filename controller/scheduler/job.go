package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// queuedJob is the scheduler's record of an unfinished job, whether or not it is in the queue at present.
type queuedJob struct {
	job *state.Job
	// minCPU is the CPU that must be free for any of the job's tasks to start.
	minCPU protocol.CPU
	queuePlace
	refusal
	// each is the size of its next tasks. needs follows from it, from the job and from the Estimate.
	each  protocol.Resources
	needs feasibility.Requirements
	estimate.Estimate
	// timeLimit is the job's as of the last prediction.
	timeLimit protocol.Duration

	jobBooking
	jobClass
	// wait is that of the last tasks for which a round claimed room. If there were others, firstWait is theirs.
	wait, firstWait wait
	// planned is the later start that the last search chose, and byChoice is set if there was an earlier one.
	planned  option
	byChoice bool
	replica  replica
}

// wait is what a round found a job to be waiting for. It is put into words only when somebody asks.
type wait struct {
	round uint64
	// code is WaitReserved, WaitCheaperHost, WaitBudget, or WaitHostWaking for any host that is not ready.
	code  protocol.WaitCode
	until state.Time
	node  *Node
}

// refusal is the last round that found no room for a job, and why. refusedIn is 0 once one has found some.
type refusal struct {
	refusedIn uint64
	cause     feasibility.Cause
}

func blankJob(job *state.Job, estimator *estimate.Estimator) *queuedJob {
	return &queuedJob{job: job, needs: feasibility.Unsized(&job.Spec), Estimate: estimator.Blank(job)}
}

func newQueuedJob(job *state.Job, estimator *estimate.Estimator) *queuedJob {
	j := blankJob(job, estimator)
	j.each, j.minCPU = job.Spec.Footprint(), job.Spec.Width()
	j.priority, j.timeLimit = job.Spec.Priority, job.Spec.TimeLimit
	estimator.Predict(&j.Estimate)
	return j
}

// updateRequirements must follow every change of the job, its size or its estimate.
func (j *queuedJob) updateRequirements() { j.needs.Update(j.job, j.each, max(j.LongSpan, j.Span)) }

// attribute, when deferred, passes a panic on as one about this job.
func (j *queuedJob) attribute() {
	if recovered := recover(); recovered != nil {
		panic(state.AsPanic(recovered, state.Subject{Job: j.job.ID}))
	}
}

// beginTime returns the earliest start that the job's owner has set, going by the wall clock, or 0.
func beginTime(s *state.State, job *state.Job) state.Time {
	if job.NotBefore == 0 {
		return 0
	}
	return s.TimeOf(job.NotBefore)
}

// eligibleSince returns when a job became free to start, which is also when the window of a flexible one opened.
func eligibleSince(s *state.State, job *state.Job) state.Time {
	return max(job.Submitted.Time, job.EligibleAt, beginTime(s, job))
}

func scale(d time.Duration, factor float64) time.Duration { return protocol.ScaleDuration(d, factor) }

// atClock returns how long work takes on a host, given its duration at state.ReferenceMHz.
func atClock(d time.Duration, n *Node) time.Duration {
	return scale(d, estimate.Slowdown(n.Host.Clock()))
}

// paceOn returns how many times its Mean j takes on a host, on the platform with this index in its list: the pace of
// the host's model at its rated clock, scaled to the clock at which this host runs now.
func (j *queuedJob) paceOn(estimator *estimate.Estimator, n *Node, platform int) float64 {
	rated, present := max(n.Host.Facts.MHz, 1), max(n.Host.Clock(), 1)
	return estimator.Pace(&j.Estimate, n.Model, platform) * (float64(rated) / float64(present))
}
