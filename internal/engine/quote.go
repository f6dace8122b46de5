package engine

import (
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// Quote returns the contracts that a flexible job could have, without an ID. It decides nothing.
func (e *Engine) Quote(job *state.Submission, now state.Moment) (state.Quote, *protocol.Error) {
	return e.scheduler.Quote(job, now.Add(max(e.now.Sub(now.Time), 0)))
}

func (e *Engine) prepareAccept(command *state.Accept) *protocol.Error {
	if refusal := e.scheduler.Honour(command, e.now); refusal != nil || command.Terms.Slot == nil {
		return refusal
	}
	return e.prepare(&command.Submit)
}
