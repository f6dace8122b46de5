package state

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Progress records an agent's report: starts, results and energy counters. Applying it twice does no harm.
type Progress struct {
	Host     protocol.HostName    `json:"host"`
	Boot     protocol.BootID      `json:"boot"`
	Idle     protocol.Energy      `json:"idle"`
	Attempts []wire.AttemptReport `json:"attempts,omitempty"`
}

// Lose gives up attempts that are certainly dead, or whose jobs allow duplicates. With none listed it gives up all on
// the host, as when an administrator confirms that the host is dead.
type Lose struct {
	Host     protocol.HostName    `json:"host"`
	Attempts []protocol.AttemptID `json:"attempts,omitempty"`
	Cause    string               `json:"cause"`
}

// Evict stops the attempts on a host and queues their tasks again.
type Evict struct {
	Host  protocol.HostName `json:"host"`
	Cause string            `json:"cause"`
	// ForMaintenance leaves maintenance jobs running.
	ForMaintenance bool `json:"for_maintenance,omitempty"`
}

func (c *Progress) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	if c.Boot == host.Boot && host.Power == protocol.PowerOn {
		s.settleIdle(host, c.Idle)
	}
	for i := range c.Attempts {
		report := &c.Attempts[i]
		attempt := host.Attempt(report.ID)
		if attempt == nil {
			continue
		}
		s.chargeAttempt(host, attempt, report.Energy.Since(attempt.Counter))
		if /* rule:counter */ report.Energy.Total > attempt.Counter.Total {
			attempt.Counter = report.Energy
		}
		if attempt.AdvancesMigration(report) {
			s.advanceMigration(attempt, report)
		}
		if report.Started && attempt.Started.IsZero() {
			attempt.Steps = report.Steps[:min(len(report.Steps), maxAddressBytes)]
			attempt.Started, attempt.PID = s.Clock, report.PID
			if attempt.Arrival != nil && attempt.Current() {
				s.recordArrival(attempt)
			}
		}
		if attempt.HealthChanges(report) {
			s.recordHealth(attempt, report)
		}
		if report.Result != nil {
			s.endAttempt(host, attempt, report.Result)
		}
	}
	return nil
}

func (c *Lose) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	s.audit(protocol.EventHostConfirmedDead, host.Name, 0, "confirmed that %s is dead", host.Name)
	s.estimateGap(host)
	for _, attempt := range slices.Clone(host.attempts) {
		if len(c.Attempts) == 0 || slices.Contains(c.Attempts, attempt.ID) {
			s.lose(host, attempt, c.Cause)
		}
	}
	return nil
}

func (c *Evict) apply(s *State) *protocol.Error {
	host, err := s.changeHost(c.Host)
	if err != nil {
		return err
	}
	for _, attempt := range host.attempts {
		if c.ForMaintenance && attempt.job.Spec.Maintenance {
			continue
		}
		if attempt.Migration() != nil {
			s.endMove(attempt.job, attempt.Task, c.Cause)
		}
		if attempt.Stop == "" {
			s.emitTaskEvent(protocol.EventTaskEvicted, attempt, "is stopped and will run again: "+c.Cause)
			attempt.Stop = StopToRequeue
		}
	}
	return nil
}

// lostExitCode is what a shell reports for SIGKILL.
const lostExitCode = 137

func (s *State) lose(host *Host, attempt *Attempt, cause string) {
	s.endAttempt(host, attempt, &protocol.Result{Outcome: protocol.Lost, ExitCode: lostExitCode, Message: cause})
}

func (s *State) loseAll(host *Host, cause string) {
	for len(host.attempts) > 0 {
		s.lose(host, host.attempts[0], cause)
	}
}

// endAttempt gives a live attempt its result and frees its host. Its task then succeeds, fails, is cancelled or waits
// again, and the job ends if that was its last. Every attempt ends here.
func (s *State) endAttempt(host *Host, attempt *Attempt, result *protocol.Result) {
	job, task := attempt.job, &attempt.job.Tasks[attempt.Task]
	s.endMoveOf(attempt, result)
	attempt.Result, attempt.Ended = result, s.Clock
	s.recordCrowding(host, attempt)
	host.release(attempt)
	host.IdleSince = s.Clock.Time
	if attempt.Stop == StopSpent {
		job.Extra--
		s.updateJobState(job)
		return
	}
	job.Live--
	s.recordPayback(attempt)
	if attempt.Arrival != nil && attempt.Started.IsZero() {
		attempt.Arrival.Failure = arrivalFailure(result)
		s.Moves.Failed++
	}

	hostFailed := result.Outcome == protocol.Lost || result.Outcome == protocol.HostFault
	if hostFailed {
		s.emitTaskEvent(protocol.EventTaskLost, attempt, "was lost: "+result.Message)
	}
	s.reportUnaskedStop(attempt)
	switch {
	case job.Placeholder:
		endPlaceholderTask(attempt)
	case s.mayHaveEnded(attempt):
		s.holdTask(attempt)
	case job.Service != nil:
		s.endReplica(attempt)
	case /* rule:success */ (result.Succeeded() &&
		(attempt.Stop == "" || attempt.Stop == StopToRequeue && !job.Spec.Gang)):
		task.State = protocol.Succeeded
		s.observeSuccess(host, attempt)
	case attempt.Stop == StopForGood:
		task.State = protocol.Cancelled
	case attempt.Stop == StopToRequeue || attempt.SizeFlags != 0 && s.failedFromShrinking(attempt, result):
		s.requeue(job, attempt.Task)
	case hostFailed && task.Losses < *job.Spec.Retries:
		task.Losses++
		s.requeue(job, attempt.Task)
	default:
		task.State = protocol.Failed
		if job.Failure == nil {
			job.Failure = result
		}
		if job.Spec.Gang {
			s.cancelAllTasks(job)
		}
	}
	if task.State == protocol.Succeeded && attempt.isGangLeader() {
		s.cancelAllTasks(job)
	}
	s.requeueGang(job)
	job.changes = taskChanges{complete: !job.Spec.Gang && job.Service == nil, ended: true, task: attempt.Task}
	s.updateJobState(job)
}

// reportUnaskedStop records the end of an attempt that its host stopped although nobody had asked for that, and of an
// adopted one that could not be started.
func (s *State) reportUnaskedStop(attempt *Attempt) {
	switch result := attempt.Result; {
	case attempt.Stop != "" || s.Format() < Format2:
	case result.Outcome == protocol.Stopped:
		cause := cmp.Or(result.Message, "it gave no reason")
		s.emitTaskEvent(protocol.EventTaskStopped, attempt, "was stopped by its host: "+cause)
	case result.Outcome == protocol.NotStarted && attempt.job.Placeholder: // the message may quote the command
		s.emitTaskEvent(protocol.EventTaskStopped, attempt, "could not be started, and its job is not in the backup")
	}
}

// requeue makes a task wait again. The rest of its gang is stopped, to wait as well.
func (s *State) requeue(job *Job, index int) {
	job.Tasks[index].State = protocol.Pending
	job.Waiting++
	job.firstWaiting = min(job.firstWaiting, index)
	if !job.Spec.Gang || job.Waiting > 1 {
		return
	}
	job.firstWaiting = 0
	for i := range job.Tasks {
		switch task := &job.Tasks[i]; task.State {
		case protocol.Succeeded:
			task.State = protocol.Pending
			job.Waiting++
		case protocol.Running:
			s.stopTask(job, i, StopToRequeue)
		default:
		}
	}
}

// cancelAllTasks cancels a job's waiting tasks and stops its running ones.
func (s *State) cancelAllTasks(job *Job) {
	for i := range job.Tasks {
		switch task := &job.Tasks[i]; task.State {
		case protocol.Pending:
			task.State = protocol.Cancelled
		case protocol.Running:
			s.stopTask(job, i, StopForGood)
		default:
		}
	}
	job.Waiting, job.BlockedTasks = 0, 0
}

// stopTask asks a running task's agent to stop it. The attempt stays live until its result is reported.
func (s *State) stopTask(job *Job, index int, cause StopCause) {
	s.endMove(job, index, "it is being stopped")
	attempt := job.Tasks[index].Attempt
	attempt.Stop = cause
	s.touchHost(s.Host(attempt.Host))
}

// updateJobState brings a job's state in line with its tasks', and hands it to history if it has ended.
func (s *State) updateJobState(job *Job) {
	s.touchJob(job)
	s.countHeld(job)
	switch {
	case job.Live > 0:
		job.State = protocol.Running
	case job.Waiting > 0:
		job.State = protocol.Pending
	case job.Extra > 0: // its output is not complete, nor its hosts free
		job.State = protocol.Running
	case job.Cancelled:
		job.State = protocol.Cancelled
	case job.Failure != nil:
		job.State = protocol.Failed
	default:
		job.State = protocol.Succeeded
	}
	if job.State.Ended() {
		job.Ended, job.SealedEnv = s.Clock, nil
		job.Service.dropRevisions()
		if !job.Placeholder {
			s.recordSizes(job)
		}
		s.closeContract(job)
		delete(s.Jobs, job.ID)
		s.result.Records.Jobs = append(s.result.Records.Jobs, job)
	}
	s.notifyDependents(job)
}
