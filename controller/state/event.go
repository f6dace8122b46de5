package state

import (
	"fmt"

	"github.com/heporcloud/hepor/protocol"
)

// Note records an event that something outside Apply has noticed, and changes nothing else.
type Note struct {
	Kind    protocol.EventKind `json:"kind"`
	Code    protocol.EventCode `json:"code,omitempty" since:"2"`
	Host    protocol.HostName  `json:"host,omitempty"`
	Message string             `json:"message"`
}

func (c *Note) apply(s *State) *protocol.Error {
	s.emit(c.Code, protocol.Event{Kind: c.Kind, Host: c.Host, Message: c.Message})
	return nil
}

// emit adds an event to history, with the time and the user of the command. In Format1 it has no code, since release 1
// stores none and all replicas must have the same history.
func (s *State) emit(code protocol.EventCode, event protocol.Event) {
	event.Time, event.User = s.Clock.Wall(), s.result.by
	if s.format >= Format2 {
		event.Code = code
	}
	s.result.Records.Events = append(s.result.Records.Events, event)
}

// emitAlert and the three below record an event of their kind about a host, or with no host about the cluster.
func (s *State) emitAlert(code protocol.EventCode, host protocol.HostName, format string, args ...any) {
	s.emit(code, protocol.Event{Kind: protocol.EventAlert, Host: host, Message: fmt.Sprintf(format, args...)})
}

func (s *State) emitPower(code protocol.EventCode, host protocol.HostName, format string, args ...any) {
	s.emit(code, protocol.Event{Kind: protocol.EventPower, Host: host, Message: fmt.Sprintf(format, args...)})
}

func (s *State) emitAdvice(code protocol.EventCode, host protocol.HostName, format string, args ...any) {
	s.emit(code, protocol.Event{Kind: protocol.EventAdvice, Host: host, Message: fmt.Sprintf(format, args...)})
}

func (s *State) emitAudit(code protocol.EventCode, host protocol.HostName, format string, args ...any) {
	s.emit(code, protocol.Event{Kind: protocol.EventAudit, Host: host, Message: fmt.Sprintf(format, args...)})
}

// audit records what the command's user did. It records nothing for the engine's own commands.
func (s *State) audit(code protocol.EventCode, host protocol.HostName, job protocol.JobID, format string, args ...any) {
	if s.result.by != "" {
		s.emit(code, protocol.Event{Kind: protocol.EventAudit, Host: host, Job: job, Message: fmt.Sprintf(format, args...)})
	}
}

// emitJobEvent records an event about a job. The predicate completes "job 7 ...".
func (s *State) emitJobEvent(code protocol.EventCode, job *Job, predicate string) {
	message := fmt.Sprintf("job %d %s", job.ID, predicate)
	s.emit(code, protocol.Event{Kind: protocol.EventJob, Job: job.ID, Message: message})
}

// emitTaskEvent records an event about an attempt. The predicate completes "task 0 of job 7 on arm-1 ...".
func (s *State) emitTaskEvent(code protocol.EventCode, attempt *Attempt, predicate string) {
	s.emit(code, protocol.Event{
		Kind: protocol.EventJob, Host: attempt.Host, Job: attempt.job.ID,
		Message: fmt.Sprintf("task %d of job %d on %s %s", attempt.Task, attempt.job.ID, attempt.Host, predicate),
	})
}

func (s *State) emitServiceEvent(
	code protocol.EventCode, job *Job, host protocol.HostName, format string, args ...any,
) {
	s.emit(code, protocol.Event{
		Kind: protocol.EventJob, Host: host, Job: job.ID,
		Message: fmt.Sprintf("service %d: ", job.ID) + fmt.Sprintf(format, args...),
	})
}
