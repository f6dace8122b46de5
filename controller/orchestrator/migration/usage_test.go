package migration

import (
	"testing"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestTheUsageOfALostTaskGoesWithItsJob(t *testing.T) {
	m := &Manager{usages: usages{{job: 1, task: 1}: {}, {job: 2}: {}}}
	m.JobChanged(&state.Job{ID: 1, State: protocol.Failed, Tasks: make([]state.Task, 2)})
	m.JobChanged(&state.Job{ID: 2, State: protocol.Pending, Tasks: make([]state.Task, 1)})
	if len(m.usages) != 1 || m.usages[taskKey{job: 2}] == nil {
		t.Errorf("kept %v, want only the usage of job 2", m.usages)
	}
}
