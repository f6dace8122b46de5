package state

import (
	"fmt"
	"reflect"
	"runtime/debug"

	"github.com/heporcloud/hepor/protocol"
)

// Subject is the job or the host that a piece of work is about. The zero value is neither.
type Subject struct {
	Job  protocol.JobID
	Host protocol.HostName
}

// SubjectOf returns the job that a command names, or else its host.
func SubjectOf(command Command) Subject {
	var subject Subject
	content := reflect.ValueOf(command).Elem()
	if !content.IsValid() {
		return subject
	}
	for field, value := range content.Fields() {
		switch {
		case field.Name == "Job" && field.Type == reflect.TypeFor[protocol.JobID]():
			return Subject{Job: protocol.JobID(value.Uint())}
		case field.Name == "Host" && field.Type == reflect.TypeFor[protocol.HostName]():
			subject.Host = protocol.HostName(value.String())
		}
	}
	return subject
}

// Panic is a panic that was recovered, so that the controller goes on.
type Panic struct {
	Subject
	// Cause is the same on every controller. Stack is not, and is only for a controller's own log.
	Cause, Stack string
}

func (p *Panic) Error() string { return p.Cause + "\n" + p.Stack }

// AsPanic describes what recover has returned. The innermost subject counts.
func AsPanic(recovered any, subject Subject) *Panic {
	if p, ok := recovered.(*Panic); ok {
		return p
	}
	return &Panic{Subject: subject, Cause: fmt.Sprintf("%.200s", fmt.Sprint(recovered)), Stack: string(debug.Stack())}
}

// Attribute, when deferred, passes a panic on as a *Panic about s.
func (s Subject) Attribute() {
	if recovered := recover(); recovered != nil {
		panic(AsPanic(recovered, s))
	}
}

// applyEntry runs one command, and turns a panic into a refusal. The entry is committed, so the panic would otherwise
// stop every controller at every start. All replicas panic at the same point of the command, and so stay equal.
func (s *State) applyEntry(entry Entry) (outcome Outcome) {
	r := &s.result
	defer func() {
		if recovered := recover(); recovered != nil {
			outcome.Panic = AsPanic(recovered, SubjectOf(entry.Command))
			outcome.Err = protocol.Internal.Errorf("a fault in Hepor cut the command %q short: %s",
				Name(entry.Command), outcome.Panic.Cause)
			s.emit(protocol.EventInternalError, protocol.Event{
				Kind: protocol.EventAlert, Host: outcome.Panic.Host, Job: outcome.Panic.Job, Message: outcome.Err.Message,
			})
			s.index()
			r.Global = true
		}
	}()
	r.by, r.job, r.attempt = entry.By, 0, 0
	err := entry.Command.apply(s)
	return Outcome{Err: err, Job: r.job, Attempt: r.attempt}
}
