package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// cancelledExitCode is what a shell reports for SIGTERM.
const cancelledExitCode = 143

func wall(moment state.Moment) time.Time {
	if moment.IsZero() {
		return time.Time{}
	}
	return moment.Wall()
}

// showJob takes a nil view for a job that has ended.
func showJob(c call, job *state.Job, view core.View) protocol.Job {
	shown := showRecord(c, new(core.NewJobRecord(job)))
	shown.Pending, shown.Running = job.Waiting, job.Live
	if view != nil {
		shown.Revoked = view.State().Access.Revocation(&job.Submission)
		if job.Waiting > 0 {
			shown.WaitReason = view.Engine().Waiting(job)
		}
	}
	return shown
}

// showRecord gives all of a job that has ended, and of any other the part that needs no view.
func showRecord(c call, job *core.JobRecord) protocol.Job {
	shown := protocol.Job{
		ID: job.ID, Name: job.Name, Owner: job.Owner, OwnerID: job.OwnerID, State: job.State,
		Cores: job.Cores, Memory: job.Memory, Tasks: job.Tasks, TimeLimit: job.TimeLimit, Priority: job.Priority,
		GPUs: job.GPUs, Array: job.Array, Partition: job.Partition, Held: job.Held, Hosts: job.Hosts, Service: job.Service,
		Submitted: wall(job.Submitted), Started: wall(job.Started), Ended: wall(job.Ended),
		Energy: job.Energy.Joules(), Contract: showContract(job),
	}
	switch {
	case job.State == protocol.Succeeded:
		shown.ExitCode, shown.Outcome = new(0), protocol.Exited
	case job.State == protocol.Cancelled:
		shown.ExitCode, shown.Outcome, shown.Message = new(cancelledExitCode), protocol.Stopped, job.CancelReason
	case job.State == protocol.Failed && job.Failure != nil:
		failure := showResult(c, &state.Submission{Owner: job.Owner, OwnerID: job.OwnerID}, job.Failure)
		shown.ExitCode, shown.Outcome, shown.Message = new(cmp.Or(failure.ExitCode, 1)), failure.Outcome, failure.Message
	}
	return shown
}

// showResult keeps the message from other users, since it may quote the command or its folder.
func showResult(c call, job *state.Submission, result *protocol.Result) *protocol.Result {
	if result == nil {
		return nil
	}
	shown := *result
	if !c.Controls(job) {
		shown.Message = ""
	}
	return &shown
}

func explainJob(c call, job *state.Job, view core.View) protocol.Explanation {
	explanation := protocol.Explanation{
		Job: showJob(c, job, view), Attempts: []protocol.Attempt{}, Sizing: showSizing(job),
	}
	explanation.Class = job.ShowClass()
	if c.Controls(&job.Submission) {
		explanation.Spec = new(job.Spec)
	}
	attempts, movedTo := job.Attempts(), map[protocol.AttemptID]protocol.HostName{}
	for _, attempt := range attempts {
		if attempt.Arrival != nil && !attempt.Arrival.Aborted {
			if move := job.Tasks[attempt.Task].Move; move == nil || move.Target != attempt {
				movedTo[attempt.Arrival.Source] = attempt.Host
			}
		}
	}
	for _, attempt := range attempts {
		shown := protocol.Attempt{
			ID: attempt.ID, Task: attempt.Task, Host: attempt.Host, PID: attempt.PID,
			GPUs: attempt.Devices.GPUs.List(), FPGAs: attempt.Devices.FPGAs.List(),
			Platform: attempt.Platform, Move: showMove(attempt), MovedTo: movedTo[attempt.ID], Reserved: attempt.Reserved,
			Placed: wall(attempt.Placed), Started: wall(attempt.Started), Ended: wall(attempt.Ended),
			Energy: attempt.Energy.Total.Joules(), Result: showResult(c, &job.Submission, attempt.Result),
		}
		if attempt.Reason != nil {
			shown.Reason = attempt.Reason.Words()
		}
		if attempt.Result == nil && view != nil {
			shown.Usage = statsOf(view.Live(attempt.Host).Stats, attempt.ID)
		}
		explanation.Attempts = append(explanation.Attempts, shown)
	}
	slices.SortFunc(explanation.Attempts, func(a, b protocol.Attempt) int { return cmp.Compare(a.ID, b.ID) })
	return explanation
}

func statsOf(stats *protocol.Stats, id protocol.AttemptID) *protocol.AttemptStats {
	if stats == nil {
		return nil
	}
	if at := slices.IndexFunc(stats.Attempts, func(a protocol.AttemptStats) bool { return a.ID == id }); at >= 0 {
		return &stats.Attempts[at]
	}
	return nil
}

// showSizing returns nil for a job of which nothing was expected.
func showSizing(job *state.Job) *protocol.Sizing {
	size := job.Size
	if size == nil {
		return nil
	}
	shown := &protocol.Sizing{
		Asked: job.Spec.Footprint(), Estimate: job.Estimate(0), Runs: size.Runs,
		Shrunk: size.WhyNotShrunk == "", Why: size.WhyNotShrunk,
		UsualCores: size.Limits.Rate, UsualRuntime: protocol.Duration(size.Limits.Duration),
		Expected: []int{}, Stragglers: []int{}, LongTails: []int{},
	}
	for i, task := range job.Tasks {
		if _, expected := slices.BinarySearch(size.Stragglers, state.Slot(i, len(job.Tasks))); expected {
			shown.Expected = append(shown.Expected, i)
		}
		if task.Attempt != nil && task.Attempt.SizeFlags.Has(state.Straggler) {
			shown.Stragglers = append(shown.Stragglers, i)
		}
		if task.Attempt != nil && task.Attempt.SizeFlags.Has(state.LongTail) {
			shown.LongTails = append(shown.LongTails, i)
		}
	}
	return shown
}
