package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Migration is a task's move from its attempt, the source, to a new one, the target, in the steps that wire.Move
// describes. Until the handover both attempts hold their hosts.
type Migration struct {
	Target *Attempt  `json:"target"`
	Live   bool      `json:"live,omitempty"`
	Phase  MovePhase `json:"phase"`
	// Address is where the target listens.
	Address string `json:"address,omitempty"`
}

// MovePhase is what a migration waits for.
type MovePhase string

// The phases. From Switching on the target may be running, so only a report from it can abort the migration.
const (
	Preparing MovePhase = "preparing"
	Copying   MovePhase = "copying"
	Switching MovePhase = "switching"
	// PhaseUnknown follows a Restore, since the migration may have gone on after the backup. Neither side is told to
	// continue until the target has reported whether it runs.
	PhaseUnknown MovePhase = "doubted"
)

// Revocable reports whether the target is known not to be running, so that the migration can be aborted.
func (m *Migration) Revocable() bool {
	return /* rule:revocable */ m.Phase == Preparing || m.Phase == Copying
}

// Migrate begins a migration. For a user's request the engine fills in all but Job, Task and perhaps Host.
type Migrate struct {
	Job      protocol.JobID     `json:"job"`
	Task     int                `json:"task"`
	Host     protocol.HostName  `json:"host"`
	Platform protocol.Platform  `json:"platform"`
	Attempt  protocol.AttemptID `json:"attempt"`
	Arrival  Arrival            `json:"arrival"`
}

// AbortMove aborts a migration if it is Revocable. The task goes on at its source.
type AbortMove struct {
	Host protocol.HostName `json:"host"`
	// Attempt is either side of the migration.
	Attempt protocol.AttemptID `json:"attempt"`
	Cause   string             `json:"cause"`
}

// Migration returns the migration in which a live attempt takes part, or nil.
func (a *Attempt) Migration() *Migration {
	if a.Stop == StopSpent {
		return nil
	}
	return a.job.Tasks[a.Task].Move
}

// Current reports whether a live attempt is its task's own, and not the target of a migration or left over from one.
func (a *Attempt) Current() bool { return a.job.Tasks[a.Task].Attempt == a }

// Move returns what the attempt's agent is to be told about a migration.
func (a *Attempt) Move() wire.Move {
	switch move := a.Migration(); {
	case move == nil:
		return a.unknownMove()
	case move.Target == a:
		return wire.Move{Live: move.Live, Receive: move.Phase != Switching}
	case move.Phase == Preparing:
		return wire.Move{}
	default:
		return wire.Move{Live: move.Live, To: move.Target.ID, Address: move.Address}
	}
}

// Mobile reports whether the attempt is of a kind that can migrate. A gang's tasks cannot: they know each other's
// hosts.
func (a *Attempt) Mobile() bool {
	spec := &a.job.Spec
	return (a.Platform.MigratesLive() || spec.Restartable != nil) && (!spec.Gang || spec.Tasks == 1) &&
		!spec.Exclusive && spec.GPUs+spec.FPGAs == 0 && spec.Service == nil && !a.job.Placeholder && a.job.Revoked == ""
}

// Obstacle says why a live attempt cannot move to a platform on a host, room aside, or returns "".
func (s *State) Obstacle(a *Attempt, host *Host, platform protocol.Platform) string {
	spec, source := &a.job.Spec, s.Host(a.Host)
	switch {
	case spec.Service != nil:
		return "a replica moves by being replaced, which draining its host brings about"
	case a.job.Revoked != "":
		return a.job.Revoked.Words(a.job.Owner)
	case !a.Mobile():
		return "only VMs and restartable jobs can move, and not in a gang, with devices or with a host to themselves"
	case host == source:
		return "it is there already"
	case !host.Suits(spec) || !host.Facts.Platforms.Has(platform) || !slices.Contains(spec.Platforms, platform):
		return "the host does not suit the job"
	case a.Platform.MigratesLive() != platform.MigratesLive() || platform.MigratesLive() && platform != a.Platform:
		return "a VM cannot change its platform"
	case platform.MigratesLive() && (host.Facts.Hypervisor == "" || host.Facts.Hypervisor != source.Facts.Hypervisor):
		return "the two hosts' hypervisors differ"
	case host.Exclusive() || host.PortTaken(spec):
		return "the host, or a port that the job needs, belongs to another task"
	}
	return ""
}

// WhyImmovable says why no host would take a live attempt however much room it had, or returns "".
func (s *State) WhyImmovable(a *Attempt) string {
	if a.Replica() != nil {
		return "" // a replica is replaced, not moved
	}
	if !a.Mobile() {
		return s.Obstacle(a, s.Host(a.Host), a.Platform)
	}
	for _, host := range s.Hosts {
		for _, platform := range a.job.Spec.Platforms {
			allowed := platform == a.Platform || s.Settings.Migration != protocol.MigrateWithin
			fits := host.Drain == "" && host.Facts.Capacity.Holds(a.Reserved) > 0
			if allowed && fits && s.Obstacle(a, host, platform) == "" {
				return ""
			}
		}
	}
	return "no other host suits it"
}

// MigrationChain returns the attempts of a task's latest run, from its placement through each migration.
func (j *Job) MigrationChain(task int) []*Attempt {
	last := j.Tasks[task].Attempt
	if last == nil {
		return nil
	}
	chain := []*Attempt{last}
	for i := len(j.Earlier) - 1; i >= 0 && last.Arrival != nil; i-- {
		if j.Earlier[i].ID == last.Arrival.Source {
			last = j.Earlier[i]
			chain = append(chain, last)
		}
	}
	slices.Reverse(chain)
	return chain
}

// Running returns the attempt of a task that is running, or nil.
func (s *State) Running(id protocol.JobID, task int) *Attempt {
	if job := s.Jobs[id]; job != nil && task >= 0 && task < len(job.Tasks) && job.Tasks[task].State == protocol.Running {
		return job.Tasks[task].Attempt
	}
	return nil
}

func (c *Migrate) apply(s *State) *protocol.Error {
	source := s.Running(c.Job, c.Task)
	if source == nil {
		return protocol.Conflict.Errorf("task %d of job %d is not running", c.Task, c.Job)
	}
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	job, task := source.job, &source.job.Tasks[c.Task]
	s.touchHost(s.Host(source.Host))
	cause := s.Obstacle(source, host, c.Platform)
	switch {
	case cause != "":
	case task.Move != nil || source.Stop != "" || source.Started.IsZero() || c.Attempt <= s.LastAttempt:
		cause = "it is starting, stopping or moving already"
	case host.Power != protocol.PowerOn || host.Intent != nil || host.Drain != "":
		cause = "the host is not on, or takes no work"
	case s.Room(host).Holds(source.Reserved) == 0:
		cause = "the host has no room"
	}
	if cause != "" {
		return protocol.Conflict.Errorf("cannot move task %d of job %d to %s: %s", c.Task, c.Job, c.Host, cause)
	}
	arrival := c.Arrival
	arrival.From, arrival.Source = source.Host, source.ID
	target := &Attempt{
		ID: c.Attempt, Task: c.Task, Epoch: s.Epoch, Platform: c.Platform, Reserved: source.Reserved,
		Arrival: &arrival, Placed: s.Clock, SizeFlags: source.SizeFlags, job: job,
	}
	s.endAdvisedSleep(host, "it was given work")
	host.grant(target)
	task.Move, task.Moved = &Migration{Target: target, Live: c.Platform.MigratesLive(), Phase: Preparing}, s.Clock.Time
	s.LastAttempt, s.result.attempt = target.ID, target.ID
	job.Extra++
	s.touchJob(job)
	s.audit(protocol.EventMigrationRequested, host.Name, job.ID,
		"asked to move task %d of job %d to %s", c.Task, job.ID, host.Name)
	s.emitTaskEvent(protocol.EventMigrationStarted, source, fmt.Sprintf("is moving to %s: %s", host.Name, arrival.Words()))
	return nil
}

func (c *AbortMove) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if attempt := host.Attempt(c.Attempt); attempt != nil && attempt.Migration() != nil {
		if attempt.Migration().Revocable() {
			s.abortMove(attempt.job, attempt.Task, c.Cause)
		}
	}
	return nil
}

// AdvancesMigration reports whether a report takes the attempt's migration a step further.
func (a *Attempt) AdvancesMigration(report *wire.AttemptReport) bool {
	switch move := a.Migration(); {
	case move == nil:
		return false
	case move.Target == a && move.Phase == PhaseUnknown:
		return report.Listening != "" || report.Started
	case move.Target == a:
		return move.Phase == Preparing && report.Listening != "" || move.Phase == Switching && report.Started
	default:
		return move.Phase == Copying && (report.Sent == move.Target.ID || report.Unsent == move.Target.ID)
	}
}

// advanceMigration takes the step that AdvancesMigration has found in a report.
func (s *State) advanceMigration(attempt *Attempt, report *wire.AttemptReport) {
	job, move := attempt.job, attempt.Migration()
	s.touchMove(&job.Tasks[attempt.Task])
	switch {
	case move.Phase == Preparing:
		move.Phase, move.Address = Copying, report.Listening
	case move.Phase == PhaseUnknown && !report.Started:
		s.abortMove(job, attempt.Task, "the cluster was restored")
	case !move.Revocable():
		s.handOver(job, attempt.Task)
	case report.Sent == move.Target.ID:
		move.Phase = Switching
	default:
		s.abortMove(job, attempt.Task, report.Failure)
	}
}

func (s *State) touchMove(task *Task) {
	s.touchHost(s.Host(task.Attempt.Host))
	s.touchHost(s.Host(task.Move.Target.Host))
	s.touchJob(task.Attempt.job)
}

// handOver makes the target the task's attempt, and has the source stopped.
func (s *State) handOver(job *Job, index int) {
	task := &job.Tasks[index]
	s.touchMove(task)
	source, target := task.Attempt, task.Move.Target
	target.Before = source.Before + source.atReference(s.Clock.Time.Sub(source.Started.Time))
	s.recordPayback(source)
	source.Stop, job.Earlier = StopSpent, append(job.Earlier, source)
	task.Attempt, task.Move, task.Moved = target, nil, s.Clock.Time
}

// abortMove leaves the task with its source, and has the target stopped.
func (s *State) abortMove(job *Job, index int, cause string) {
	task := &job.Tasks[index]
	s.touchMove(task)
	target := task.Move.Target
	if task.Move.Phase != Preparing {
		s.recordPayback(target)
	}
	cause = cmp.Or(cause, "its agent gave no reason")
	target.Arrival.Failure, target.Arrival.Aborted = cause, true
	target.Stop, job.Earlier = StopSpent, append(job.Earlier, target)
	task.Move, task.Moved = nil, s.Clock.Time
	task.FailedMoves++
	s.Moves.Failed++
	s.emitTaskEvent(protocol.EventMigrationAborted, task.Attempt,
		fmt.Sprintf("did not move to %s: %s", target.Host, cause))
}

// markMigrationsUnknown puts every migration that is under way into PhaseUnknown.
func (s *State) markMigrationsUnknown() {
	for _, host := range s.Hosts {
		for _, attempt := range host.attempts {
			if move := attempt.Migration(); move != nil {
				move.Phase = PhaseUnknown
				s.touchHost(host)
			}
		}
	}
}

// endMove ends a task's migration at once, if it has one. The task keeps whichever side may be running.
func (s *State) endMove(job *Job, index int, cause string) {
	switch move := job.Tasks[index].Move; {
	case move == nil:
	case move.Phase == Switching:
		s.handOver(job, index)
	default:
		s.abortMove(job, index, cause)
	}
}

// endMoveOf ends the migration of an attempt that has just ended, which may be its source or its target.
func (s *State) endMoveOf(attempt *Attempt, result *protocol.Result) {
	move := attempt.Migration()
	if move == nil {
		return
	}
	gone := result.Outcome == protocol.Lost || result.Outcome == protocol.Stopped
	switch {
	case move.Target != attempt && move.Phase == PhaseUnknown && gone: // it may have ended because the target took over
		s.handOver(attempt.job, attempt.Task)
	case move.Target != attempt:
		s.endMove(attempt.job, attempt.Task, "it ended first")
	case result.Outcome == protocol.HostFault || result.Outcome == protocol.NotStarted: // it has not run there
		s.abortMove(attempt.job, attempt.Task, arrivalFailure(result))
	default:
		s.endMove(attempt.job, attempt.Task, arrivalFailure(result))
	}
}

// arrivalFailure describes why a target ended. Every user can read that, so it leaves out a message that may quote the
// job.
func arrivalFailure(result *protocol.Result) string {
	switch result.Outcome {
	case protocol.HostFault, protocol.Lost:
		return cmp.Or(result.Message, "the new attempt was lost")
	case protocol.NotStarted:
		return "the job cannot start there"
	default:
		return "the new attempt ended first"
	}
}
