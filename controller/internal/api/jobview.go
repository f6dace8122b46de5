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
	spec := &job.Spec
	shown := protocol.Job{
		ID: job.ID, Name: spec.Name, Owner: job.Owner, OwnerID: job.Submitter().ID, State: job.State,
		Cores: spec.Cores, Memory: spec.Memory, Tasks: len(job.Tasks), TimeLimit: spec.TimeLimit, Priority: spec.Priority,
		GPUs: spec.GPUs, Array: spec.Array, Partition: spec.Partition, Held: job.HeldBy != "" || job.Revoked != "",
		Pending: job.Waiting, Running: job.Live, Hosts: hostsOf(job), Service: job.Service != nil,
		Submitted: wall(job.Submitted), Started: wall(job.Started), Ended: wall(job.Ended),
		Energy: job.Energy.Total.Joules(),
	}
	shown.Contract = showContract(job)
	if view != nil {
		shown.Revoked = view.State().Access.Revocation(&job.Submission)
	}
	switch {
	case job.Waiting > 0 && view != nil:
		shown.WaitReason = view.Engine().Waiting(job)
	case job.State == protocol.Succeeded:
		shown.ExitCode, shown.Outcome = new(0), protocol.Exited
	case job.State == protocol.Cancelled:
		shown.ExitCode, shown.Outcome, shown.Message = new(cancelledExitCode), protocol.Stopped, job.CancelReason
	case job.State == protocol.Failed:
		failure := showResult(c, job, job.Failure)
		shown.ExitCode, shown.Outcome, shown.Message = new(cmp.Or(failure.ExitCode, 1)), failure.Outcome, failure.Message
	}
	return shown
}

// showResult keeps the message from other users, since it may quote the command or its folder.
func showResult(c call, job *state.Job, result *protocol.Result) *protocol.Result {
	if result == nil {
		return nil
	}
	shown := *result
	if !c.Controls(&job.Submission) {
		shown.Message = ""
	}
	return &shown
}

func hostsOf(job *state.Job) []protocol.HostName {
	hosts := []protocol.HostName{}
	for _, task := range job.Tasks {
		if job.Service != nil && !job.Cancelled && task.State != protocol.Running {
			continue
		}
		if task.Attempt != nil && (len(hosts) == 0 || hosts[len(hosts)-1] != task.Attempt.Host) {
			hosts = append(hosts, task.Attempt.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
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
			Energy: attempt.Energy.Total.Joules(), Result: showResult(c, job, attempt.Result),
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
		Asked: job.Spec.Footprint(), Estimate: job.Estimate(0), Shrunk: size.Full == "", Why: size.Full, Runs: size.Runs,
		UsualCores: size.Limits.Rate, UsualRuntime: protocol.Duration(size.Limits.Duration),
		Expected: []int{}, Stragglers: []int{}, LongTails: []int{},
	}
	for i, task := range job.Tasks {
		if _, expected := slices.BinarySearch(size.Stragglers, state.Slot(i, len(job.Tasks))); expected {
			shown.Expected = append(shown.Expected, i)
		}
		if task.Attempt != nil && task.Attempt.Fit.Has(state.Straggler) {
			shown.Stragglers = append(shown.Stragglers, i)
		}
		if task.Attempt != nil && task.Attempt.Fit.Has(state.LongTail) {
			shown.LongTails = append(shown.LongTails, i)
		}
	}
	return shown
}
