package engine

import (
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ticketed ties an entry of the batch in flight to the request that it came from.
type ticketed struct {
	entry  int
	ticket Ticket
}

func (e *Engine) request(request Request) {
	var refusal *protocol.Error
	if fault := catch(state.Subject{}, func() { refusal = e.prepare(request.Command) }); fault != nil {
		e.containment.note(fault)
		e.pausedUntil, refusal = max(e.pausedUntil, e.now.Add(rejectionPause)), refusalFor(fault)
	}
	if refusal != nil {
		e.out.Replies = append(e.out.Replies, Reply{Ticket: request.Ticket, Outcome: state.Outcome{Err: refusal}})
		return
	}
	e.clearFaults(request.Command)
	e.tickets = append(e.tickets, ticketed{entry: len(e.out.Batch.Entries), ticket: request.Ticket})
	e.out.Batch.Entries = append(e.out.Batch.Entries, state.Entry{Command: request.Command, By: request.By})
}

// prepare completes or refuses the commands that need what only the leader knows.
func (e *Engine) prepare(command state.Command) *protocol.Error {
	switch command := command.(type) {
	case *state.Submit:
		command.ID = max(e.lastJob, e.state.LastJob) + 1
		if refusal := e.state.CheckJobID(command.LastID(), e.now); refusal != nil {
			return refusal
		}
		e.lastJob = command.LastID()
		command.Size = e.size(&command.Submission)
		command.Class = e.learner.Models().ClassOf(command.Owner, command.Spec.Name)
	case *state.Accept:
		return e.prepareAccept(command)
	case *state.Migrate:
		return e.orchestrator.Route(command)
	case *state.Lose:
		if a := e.agents.byName[command.Host]; a != nil && a.host.Agent() != orchestrator.Silent {
			return protocol.Conflict.Errorf("%s has not fallen silent, so it may still run its tasks", command.Host)
		}
	case *state.Thaw:
		e.orchestrator.Dismiss()
	}
	return nil
}

func (e *Engine) prepareAccept(command *state.Accept) *protocol.Error {
	if refusal := e.scheduler.CompleteAccept(command, e.now); refusal != nil || command.Terms.Slot == nil {
		return refusal
	}
	return e.prepare(&command.Submit)
}
