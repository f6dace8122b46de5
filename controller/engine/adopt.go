package engine

import (
	"fmt"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// adopt passes on a host's first report after a restore. It sets job IDs aside, so that no submit of the same batch
// takes a placeholder's.
func (e *Engine) adopt(host *state.Host, report *wire.Report) {
	e.lastJob = max(e.lastJob, e.state.LastJob)
	e.propose(&state.Adopt{
		Host: host.Name, Attempts: report.Attempts, Assignments: report.Assignments, FirstJob: e.lastJob + 1,
	})
	for i := range report.Attempts {
		if host.Attempt(report.Attempts[i].ID) == nil {
			e.lastJob++
		}
	}
}

// cancelReceivers ends adopted attempts that turn out to be the targets of migrations, to which nothing will be sent.
func (e *Engine) cancelReceivers(host *state.Host, report *wire.Report) {
	for i := range report.Attempts {
		attempt := host.Attempt(report.Attempts[i].ID)
		if report.Attempts[i].Listening == "" || attempt == nil || !attempt.Job().Placeholder || attempt.Stop != "" {
			continue
		}
		job := attempt.Job().ID
		e.propose(&state.Note{
			Kind: protocol.EventJob, Code: protocol.EventJobCancelled, Host: host.Name,
			Message: fmt.Sprintf(
				"job %d is cancelled: it waits for a task that was to move here, and that goes on where it is", job),
		})
		e.propose(&state.Cancel{Job: job, Tasks: []int{attempt.Task}})
	}
}

// reserved returns wire.Assignment.Reserved.
func reserved(attempt *state.Attempt) protocol.Resources {
	if spec := &attempt.Job().Spec; spec.Exclusive || len(spec.Ports) > 0 {
		return protocol.Resources{}
	}
	return attempt.Reserved
}
