package orchestrator

import (
	"testing"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestTheUsageOfALostTaskGoesWithItsJob(t *testing.T) {
	o := &Orchestrator{usages: map[taskKey]*usage{{job: 1, task: 1}: {}, {job: 2}: {}}}
	o.JobChanged(&state.Job{ID: 1, State: protocol.Failed, Tasks: make([]state.Task, 2)})
	o.JobChanged(&state.Job{ID: 2, State: protocol.Pending, Tasks: make([]state.Task, 1)})
	if len(o.usages) != 1 || o.usages[taskKey{job: 2}] == nil {
		t.Errorf("kept %v, want only the usage of job 2", o.usages)
	}
}
