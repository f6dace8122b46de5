package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Adopt applies a host's first report after a restore. Each attempt that was placed after the backup is attached to its
// task, or else to a placeholder: a job that has no command and never runs again, but holds the host, takes the output
// and can be cancelled. Attempts that the host no longer has are lost, and their jobs held.
type Adopt struct {
	Host     protocol.HostName    `json:"host"`
	Attempts []wire.AttemptReport `json:"attempts,omitempty"`
	// Assignments are as in wire.Report.
	Assignments []wire.Assignment `json:"assignments,omitempty"`
	// FirstJob is the least ID for a placeholder that cannot have its job's own.
	FirstJob protocol.JobID `json:"first_job"`
}

// reportedAttempt is what a host has reported of one attempt. The assignment is zero if the agent has not sent it.
type reportedAttempt struct {
	report     *wire.AttemptReport
	assignment wire.Assignment
}

func (c *Adopt) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil || !s.Unreconciled(c.Host) {
		return err
	}
	assignments := make(map[protocol.AttemptID]wire.Assignment, len(c.Assignments))
	for _, assignment := range c.Assignments {
		assignments[assignment.ID] = assignment
	}
	reported := make(map[protocol.AttemptID]bool, len(c.Attempts))
	var unknown []reportedAttempt
	for i := range c.Attempts {
		one := reportedAttempt{&c.Attempts[i], assignments[c.Attempts[i].ID]}
		if known := host.Attempt(one.report.ID); known != nil {
			s.keepTimeLimit(known.job, &one.assignment)
		} else if !reported[one.report.ID] {
			unknown = append(unknown, one)
		}
		reported[one.report.ID] = true
	}
	for _, attempt := range slices.Clone(host.attempts) {
		// A migration that the backup knows is settled by the reports of its two sides.
		if !reported[attempt.ID] && attempt.Result == nil && attempt.Migration() == nil {
			s.lose(host, attempt, "its host no longer has it")
		}
	}
	slices.SortFunc(unknown, func(a, b reportedAttempt) int { return cmp.Compare(a.report.ID, b.report.ID) })
	unknown = slices.DeleteFunc(unknown, func(one reportedAttempt) bool { return !s.adoptable(host, one) })
	c.adopt(s, host, unknown)
	if s.Restoration.Reconciled == nil {
		s.Restoration.Reconciled = map[protocol.HostName]bool{}
	}
	err = (&Progress{Host: c.Host, Attempts: c.Attempts}).apply(s)
	for i := range c.Attempts {
		s.haltSender(host, &c.Attempts[i])
	}
	s.Restoration.Reconciled[c.Host] = true
	return err
}

// adopt adds attempts that the state did not know. Those of unknown size share the host's free cores equally.
func (c *Adopt) adopt(s *State, host *Host, unknown []reportedAttempt) {
	share := protocol.Resources{CPU: max(host.Free().CPU/protocol.CPU(max(len(unknown), 1)), 1)}
	for _, one := range unknown {
		attempt := &Attempt{
			ID: one.report.ID, Host: host.Name, Epoch: s.Epoch, Platform: cmp.Or(one.assignment.Platform, protocol.Process),
			Reserved: one.assignment.Reserved, Devices: one.assignment.Devices, MHz: cmp.Or(host.Clock(), ReferenceMHz),
			Placed: s.Clock,
		}
		if !s.attach(attempt, one) {
			if !hasSize(&one.assignment, host) {
				attempt.Reserved = share
			}
			s.addToPlaceholder(attempt, s.placeholder(host, &one.assignment, attempt, c.FirstJob))
		}
		job := attempt.job
		job.Tasks[attempt.Task].State, job.Tasks[attempt.Task].Attempt = protocol.Running, attempt
		job.Live++
		if job.Started.IsZero() {
			job.Started = s.Clock
		}
		host.hold(attempt)
		s.emitTaskEvent(protocol.EventTaskAdopted, attempt, "was started after the backup, and is adopted")
		s.updateJobState(job)
	}
	host.sortAttempts()
	for _, one := range unknown {
		s.resolveHalted(one.report.ID, true)
	}
}

// adoptable reports false, with an event, for an attempt that its agent is to kill.
func (s *State) adoptable(host *Host, one reportedAttempt) bool {
	r, report := s.Restoration, one.report
	var cause string
	switch {
	case !r.skippedAttempt(report.ID):
		cause = "it had been given up before the backup"
	case !report.Started && (report.Listening != "" || one.assignment.Move.Receive):
		cause = "it waits for a task that was to move here, and that goes on where it is"
		r.Abandoned = append(r.Abandoned, report.ID)
		s.resolveHalted(report.ID, false)
	default:
		return true
	}
	if report.Result == nil {
		s.emitAlert(protocol.EventTaskNotAdopted, host.Name, "attempt %d on %s is killed: %s", report.ID, host.Name, cause)
	}
	return false
}

// keepTimeLimit keeps the backup's limit from ending a task whose limit has been raised since.
func (s *State) keepTimeLimit(job *Job, assignment *wire.Assignment) {
	limit := assignment.TimeLimit
	if assignment.Job == job.ID && job.Spec.TimeLimit != 0 && (limit == 0 || limit > job.Spec.TimeLimit) {
		job.Spec.TimeLimit = limit
		s.touchJob(job)
	}
}

// attach gives an attempt to its own task, and reports false if the state has no such task waiting. The replicas of a
// service and the tasks of a gang are never attached, since their relations to each other are lost.
func (s *State) attach(attempt *Attempt, one reportedAttempt) bool {
	job, index := s.Jobs[one.assignment.Job], one.assignment.Task
	if job == nil || job.Placeholder || job.Hash != one.assignment.Spec || job.Service != nil ||
		job.Spec.Gang && len(job.Tasks) > 1 || index < 0 || index >= len(job.Tasks) {
		return false
	}
	task := &job.Tasks[index]
	if old := task.Attempt; task.State == protocol.Running && task.Move == nil && old.ID < attempt.ID &&
		old.Stop != StopForGood && one.report.Started && (s.Unreconciled(old.Host) || old.SentTo != 0) {
		s.loseElsewhere(old, "the task has gone on since the backup, on "+string(attempt.Host))
	}
	if task.State != protocol.Pending || task.Awaits > 0 {
		return false
	}
	if task.Attempt != nil {
		job.Earlier = append(job.Earlier, task.Attempt)
	}
	attempt.job, attempt.Task, attempt.Reserved = job, index, job.Spec.Footprint()
	job.Waiting--
	if job.Waiting == 0 {
		job.OwnHold = JobHold{} // it has been released since the backup
		s.releaseAfterRestore(job)
	}
	if job.BlockedTasks == 0 {
		job.Awaits = nil // it would not have started otherwise
	}
	s.keepTimeLimit(job, &one.assignment)
	s.unbook(job)
	return true
}

func (s *State) loseElsewhere(attempt *Attempt, cause string) {
	host := s.Host(attempt.Host)
	s.touchHost(host)
	s.lose(host, attempt, cause)
}

// hasSize reports whether an assignment says all that its attempt needs of the host.
func hasSize(assignment *wire.Assignment, host *Host) bool {
	r := assignment.Reserved
	return r.CPU > 0 && r.Memory >= 0 && r.GPUs >= 0 && r.FPGAs >= 0 && host.Facts.Capacity.Holds(r) > 0
}

// placeholder returns the placeholder for an attempt's job. It is a new one unless one for the same job still runs. A
// placeholder of unknown size is exclusive.
func (s *State) placeholder(host *Host, assignment *wire.Assignment, attempt *Attempt, first protocol.JobID) *Job {
	r, original := s.Restoration, assignment.Job
	earlier, taken := r.Placeholders[original]
	if job := s.Jobs[earlier]; job != nil && job.Spec.Exclusive != hasSize(assignment, host) &&
		job.Spec.TimeLimit == max(assignment.TimeLimit, 0) {
		return job
	}
	id, name := original, "adopted"
	if taken || !r.skippedJob(original) {
		id = max(first, s.LastJob+1)
		s.LastJob = id
	}
	if original != 0 {
		if r.Placeholders == nil {
			r.Placeholders = map[protocol.JobID]protocol.JobID{}
		}
		r.Placeholders[original], name = id, fmt.Sprintf("adopted-%d", original)
	}
	spec := protocol.JobSpec{
		Name: name, Cores: attempt.Reserved.CPU, Memory: attempt.Reserved.Memory, Exclusive: !hasSize(assignment, host),
		TimeLimit: max(assignment.TimeLimit, 0), Lease: max(assignment.Lease, 0), Retries: new(0),
		Platforms: []protocol.Platform{attempt.Platform}, Arch: []protocol.Arch{host.Facts.Arch},
	}
	s.Jobs[id] = &Job{
		ID: id, Submission: Submission{Owner: ByRestore, Spec: spec, Hash: assignment.Spec}, Submitted: s.Clock,
		Placeholder: true, account: s.accountOf(ByRestore),
	}
	return s.Jobs[id]
}

func (s *State) addToPlaceholder(attempt *Attempt, job *Job) {
	attempt.job, attempt.Task = job, len(job.Tasks)
	job.Tasks = append(job.Tasks, Task{})
	job.Spec.Tasks = len(job.Tasks)
	if job.Cancelled {
		attempt.Stop = StopForGood
		s.emitTaskEvent(protocol.EventTasksCancelled, attempt, "is stopped: the job has been cancelled")
	}
}

// endPlaceholderTask never queues the task again, for there is no command to run.
func endPlaceholderTask(attempt *Attempt) {
	job, task := attempt.job, &attempt.job.Tasks[attempt.Task]
	switch {
	case attempt.Stop == StopForGood:
		task.State = protocol.Cancelled
	case attempt.Result.Succeeded():
		task.State = protocol.Succeeded
	default:
		task.State, job.Failure = protocol.Failed, cmp.Or(job.Failure, attempt.Result)
	}
}

// unsized reports whether j is a placeholder whose needs are unknown, so that nothing may join it on its hosts.
func (j *Job) unsized() bool { return j.Placeholder && j.Spec.Exclusive }
