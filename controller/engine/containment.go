package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// A fault in Hepor that shows with one job or host must not stop the others. After a panic the engine's memory cannot
// be trusted, so it is built again from the state, as a new leader's is. The request that was being handled fails. A
// job is held and a host drained, with an alert, and if that is not enough the engine stops looking at it.

const (
	// setAsideBy is the holder of a job or host that was set aside. No user can have this name.
	setAsideBy protocol.UserName = "(hepor)"
	// ignoreAfter is the number of faults from which on a job or host is no longer looked at.
	ignoreAfter = 2
	// maxFaultPause bounds the doubling pause in decisions after faults that setting something aside does not end.
	maxFaultPause = time.Minute
)

// containment is what the engine remembers across its restarts.
type containment struct {
	faults map[state.Subject]int
	// pending are the commands that go into the next batch, and contained the faults that the driver has not heard of.
	pending   []state.Entry
	contained []*state.Panic
	// restartDue is set while the engine's memory cannot be trusted.
	restartDue bool
	pause      time.Duration
	lastAlert  string
}

func (c *containment) ignores(subject state.Subject) bool {
	return len(c.faults) > 0 && c.faults[subject] >= ignoreAfter
}

// note has a fault reported to the driver, and the engine restarted.
func (c *containment) note(fault *state.Panic) {
	c.contained, c.restartDue = append(c.contained, fault), true
}

// catch runs work, and returns its panic or nil.
func catch(subject state.Subject, work func()) (fault *state.Panic) {
	defer func() {
		if recovered := recover(); recovered != nil {
			fault = state.AsPanic(recovered, subject)
		}
	}()
	work()
	return nil
}

// contain sets the subject of a fault aside, and has the engine restarted.
func (e *Engine) contain(fault *state.Panic) {
	c := &e.containment
	c.note(fault)
	pause := rejectionPause // lets what follows be committed before the next decision
	if fault.Subject != (state.Subject{}) {
		c.faults[fault.Subject]++
	}
	switch count := c.faults[fault.Subject]; {
	case count == 1:
		c.pending = append(c.pending, setAside(fault)...)
	case count != ignoreAfter:
		c.pause = min(max(2*c.pause, time.Second), maxFaultPause)
		pause = c.pause
		e.alertOnce(protocol.EventInternalError,
			"a fault in Hepor has interrupted its decisions, which it tries again: "+fault.Cause)
	}
	e.pausedUntil = max(e.pausedUntil, e.now.Add(pause))
}

func (e *Engine) alertOnce(code protocol.EventCode, message string) {
	if c := &e.containment; c.lastAlert != message {
		c.lastAlert = message
		c.pending = append(c.pending, state.Entry{Command: &state.Note{
			Kind: protocol.EventAlert, Code: code, Message: message,
		}})
	}
}

func setAside(fault *state.Panic) []state.Entry {
	cause := "a fault in Hepor: " + fault.Cause
	if fault.Job != 0 {
		message := fmt.Sprintf(`job %d is held after %s; "hepor update %d --hold=false" tries it again`,
			fault.Job, cause, fault.Job)
		hold := protocol.JobUpdate{Hold: new(true)}
		return []state.Entry{
			{By: setAsideBy, Command: &state.Update{Job: fault.Job, JobUpdate: hold, Admin: true}},
			{Command: &state.Note{
				Kind: protocol.EventAlert, Code: protocol.EventInternalError, Message: message,
			}},
		}
	}
	message := fmt.Sprintf(`%s is drained and held as it is after %s; "hepor host resume %s" tries it again`,
		fault.Host, cause, fault.Host)
	return []state.Entry{
		{By: setAsideBy, Command: &state.Drain{Host: fault.Host, Cause: cause}},
		{By: setAsideBy, Command: &state.SetHold{Host: fault.Host, Cause: cause}},
		{Command: &state.Note{
			Kind: protocol.EventAlert, Code: protocol.EventInternalError, Host: fault.Host, Message: message,
		}},
	}
}

// clearFaults forgets the faults of a job that an administrator releases, or of a host that one resumes.
func (e *Engine) clearFaults(command state.Command) {
	switch command := command.(type) {
	case *state.Resume:
	case *state.Update:
		if !command.Admin || command.Hold == nil || *command.Hold {
			return
		}
	default:
		return
	}
	c, subject := &e.containment, state.SubjectOf(command)
	c.restartDue = c.restartDue || c.ignores(subject)
	delete(c.faults, subject)
}

// restart builds the engine's memory from the state. A job or host that it cannot even take in is ignored at once.
func (e *Engine) restart() {
	for again := true; again; {
		again = false
		e.reset()
		load := func(subject state.Subject, work func()) {
			if fault := catch(subject, work); fault != nil {
				again = again || !e.containment.ignores(subject)
				fault.Subject = subject
				e.contain(fault)
				e.containment.faults[subject] = ignoreAfter
			}
		}
		for _, job := range e.state.JobsInOrder() {
			/* rule:queue-reloaded */
			load(state.Subject{Job: job.ID}, func() { e.jobChanged(job) })
		}
		for _, host := range e.state.Hosts {
			load(state.Subject{Host: host.Name}, func() { e.agents.markThrottled(e.hostChanged(host), e.now) })
		}
	}
	e.containment.restartDue = false
}

// restartInStep also asks the driver again for all that it tells a new engine.
func (e *Engine) restartInStep() {
	e.restart()
	e.out.Restarted = true
	for _, host := range e.state.Hosts {
		if host.Config.Control.Driver.Senses() {
			e.out.Switches = append(e.out.Switches, Switch{Host: host.Name, Action: orchestrator.Read})
		}
	}
}

// abandonStep drops what a step had decided when it panicked, and returns the requests that are still to be handled.
// The other events need no second try: agents repeat their reports, and the driver the rest.
func (e *Engine) abandonStep(fault *state.Panic, events []Event) (requests []Event) {
	out := &e.out
	out.Batch.Entries, out.Desired, out.Switches, out.Fits = out.Batch.Entries[:0], nil, nil, nil
	e.tickets, e.lastJob = nil, 0
	e.contain(fault)
	return slices.DeleteFunc(slices.Clone(events), func(event Event) bool {
		request, ok := event.(Request)
		return !ok || slices.ContainsFunc(out.Replies, func(reply Reply) bool { return reply.Ticket == request.Ticket })
	})
}

// refuse fails requests that a fault has kept from being handled.
func (e *Engine) refuse(requests []Event, fault *state.Panic) {
	for _, event := range requests {
		if request, ok := event.(Request); ok {
			e.out.Replies = append(e.out.Replies, Reply{Ticket: request.Ticket, Outcome: state.Outcome{Err: refusalFor(fault)}})
		}
	}
}

func refusalFor(fault *state.Panic) *protocol.Error {
	return protocol.Internal.Errorf("a fault in Hepor has failed the request, which changed nothing: %s", fault.Cause)
}

// Encode returns the batch of the last step as the log stores it. A driver with a log calls it before it acts on the
// Output, which it may change: a request that cannot be stored is refused, and a decision that cannot be is a fault.
func (e *Engine) Encode() ([]byte, error) {
	batch := &e.out.Batch
	data, err := batch.Encode()
	unstorable, ok := errors.AsType[state.Unstorable](err)
	if !ok {
		return data, err
	}
	for _, refused := range unstorable {
		entry := &batch.Entries[refused.Index]
		note := &state.Note{
			Kind: protocol.EventAlert, Code: protocol.EventInternalError,
			Message: refused.Err.Message,
		}
		at, requested := slices.BinarySearchFunc(e.tickets, refused.Index, func(t ticketed, index int) int {
			return cmp.Compare(t.entry, index)
		})
		if requested {
			e.out.Replies = append(e.out.Replies, Reply{Ticket: e.tickets[at].ticket, Outcome: state.Outcome{Err: refused.Err}})
			e.tickets = slices.Delete(e.tickets, at, at+1)
			note.Kind, note.Code = protocol.EventAudit, protocol.EventRequestRefused
			note.Message = "a request was refused: " + note.Message
		} else {
			e.contain(&state.Panic{Subject: state.SubjectOf(entry.Command), Cause: refused.Err.Message})
		}
		entry.Command = note // in its place, since the outcomes are told apart by their index
	}
	return batch.Encode()
}
