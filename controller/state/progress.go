package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Progress takes in an agent's report: starts, results and energy counters. Applying it twice does no harm.
type Progress struct {
	Host     protocol.HostName    `json:"host"`
	Boot     protocol.BootID      `json:"boot"`
	Idle     protocol.Energy      `json:"idle"`
	Attempts []wire.AttemptReport `json:"attempts,omitempty"`
}

// Lose gives up attempts that are certainly dead, or whose jobs allow duplicates. With none listed it means all on the
// host, and is an administrator's word that the host is dead.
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
	host, err := s.change(c.Host)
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
		s.charge(host, attempt, report.Energy.Since(attempt.Counter))
		if /* rule:counter */ report.Energy.Total > attempt.Counter.Total {
			attempt.Counter = report.Energy
		}
		if attempt.AdvancesMigration(report) {
			s.moveOn(attempt, report)
		}
		if report.Started && attempt.Started.IsZero() {
			attempt.Steps = report.Steps[:min(len(report.Steps), maxAddressBytes)]
			if attempt.Started, attempt.PID = s.Clock, report.PID; attempt.Arrival != nil && attempt.Current() {
				s.arrive(attempt)
			}
		}
		if attempt.HealthChanges(report) {
			s.noteHealth(attempt, report)
		}
		if report.Result != nil {
			s.finish(host, attempt, report.Result)
		}
	}
	return nil
}

func (c *Lose) apply(s *State) *protocol.Error {
	host, err := s.change(c.Host)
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
	host, err := s.change(c.Host)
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
	s.finish(host, attempt, &protocol.Result{Outcome: protocol.Lost, ExitCode: lostExitCode, Message: cause})
}

func (s *State) loseAll(host *Host, cause string) {
	for len(host.attempts) > 0 {
		s.lose(host, host.attempts[0], cause)
	}
}

// finish ends an attempt, and works out what follows for its task and its job.
func (s *State) finish(host *Host, attempt *Attempt, result *protocol.Result) {
	job, task := attempt.job, &attempt.job.Tasks[attempt.Task]
	s.endMoveOf(attempt, result)
	attempt.Result, attempt.Ended = result, s.Clock
	s.partNeighbours(host, attempt)
	host.release(attempt)
	host.IdleSince = s.Clock.Time
	if attempt.Stop == StopSpent {
		job.Extra--
		s.conclude(job)
		return
	}
	job.Live--
	s.judgeMove(attempt)
	if attempt.Arrival != nil && attempt.Started.IsZero() {
		attempt.Arrival.Failure = arrivalFailure(result)
		s.Moves.Failed++
	}

	hostFailed := result.Outcome == protocol.Lost || result.Outcome == protocol.HostFault
	if hostFailed {
		s.emitTaskEvent(protocol.EventTaskLost, attempt, "was lost: "+result.Message)
	}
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
	case attempt.Stop == StopToRequeue || attempt.Fit != 0 && s.shrunkToDeath(attempt, result):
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
			s.abandon(job)
		}
	}
	if task.State == protocol.Succeeded && attempt.leads() {
		s.abandon(job)
	}
	s.regroup(job)
	job.news = news{complete: !job.Spec.Gang && job.Service == nil, ended: true, task: attempt.Task}
	s.conclude(job)
}

// requeue makes a task wait again, and with it the rest of its gang.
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
			s.stop(job, i, StopToRequeue)
		default:
		}
	}
}

// abandon cancels a job's waiting tasks and stops its running ones.
func (s *State) abandon(job *Job) {
	for i := range job.Tasks {
		switch task := &job.Tasks[i]; task.State {
		case protocol.Pending:
			task.State = protocol.Cancelled
		case protocol.Running:
			s.stop(job, i, StopForGood)
		default:
		}
	}
	job.Waiting, job.BlockedTasks = 0, 0
}

func (s *State) stop(job *Job, index int, cause StopCause) {
	s.endMove(job, index, "it is being stopped")
	attempt := job.Tasks[index].Attempt
	attempt.Stop = cause
	s.touch(s.Host(attempt.Host))
}

// conclude brings a job's state in line with its tasks', and hands it to history if it has ended.
func (s *State) conclude(job *Job) {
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
		job.Service.forget()
		if !job.Placeholder {
			s.learnSizes(job)
		}
		s.closeContract(job)
		delete(s.Jobs, job.ID)
		s.result.Records.Jobs = append(s.result.Records.Jobs, job)
	}
	s.tellDependents(job)
}
