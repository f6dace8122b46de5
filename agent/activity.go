package agent

import (
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/protocol"
)

// ancestorOf returns the process from which those that do a task's work descend. A container's are Docker's children.
func ancestorOf(status platform.Status) int {
	if !status.Outside.Group.None() && status.PID != 0 {
		return status.PID
	}
	return status.Ancestor
}

// noteActivity keeps what a sample found for the attempts' results, since their processes will be gone by then.
func (a *agent) noteActivity(attempts []protocol.AttemptStats) {
	for i := range attempts {
		if r := a.runners[attempts[i].ID]; r != nil {
			r.use.activity = new(attempts[i].Activity)
		}
	}
}
