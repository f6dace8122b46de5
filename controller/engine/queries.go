package engine

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// HostStatus is what the leader knows of a host beyond the replicated state.
type HostStatus = orchestrator.HostStatus

// HostStatus describes a host as of the last step.
func (e *Engine) HostStatus(name protocol.HostName) HostStatus {
	a := e.agents.byName[name]
	if a == nil {
		return HostStatus{Power: protocol.PowerUnknown, Agent: orchestrator.Unheard}
	}
	return e.orchestrator.HostStatus(a.host)
}

// Waiting says why a job's pending tasks have not started, as of the last step. It is zero if there are none.
func (e *Engine) Waiting(job *state.Job) protocol.WaitReason { return e.scheduler.Waiting(job, e.now) }

// Quote returns the contracts that a flexible job could have, without an ID. It decides nothing.
func (e *Engine) Quote(job *state.Submission, now state.Moment) (quote state.Quote, refusal *protocol.Error) {
	now = now.Add(max(e.now.Sub(now.Time), 0))
	if fault := catch(state.Subject{}, func() { quote, refusal = e.scheduler.Quote(job, now) }); fault != nil {
		e.containment.note(fault) // a quote reserves tentatively, and has not undone that
		refusal = refusalFor(fault)
	}
	return quote, refusal
}

// ServiceLoad describes a service's load as of the last step, with the history of the time since before now.
func (e *Engine) ServiceLoad(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	return e.orchestrator.ServiceLoad(job, now, since)
}
