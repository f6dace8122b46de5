package core

import (
	"strings"
	"testing"

	"github.com/heporcloud/hepor/protocol/wire"
)

func TestOnlyFailuresInARowMakeAReplicaUnhealthyAndThenForGood(t *testing.T) {
	core := New(Options{Reliable: true}, Memory{}, "boot", 0)
	core.Receive(&wire.Desired{
		Stamp: wire.Stamp{Revision: 1}, Boot: "boot", Attempts: []wire.Assignment{{ID: 1}},
	})
	core.Step(0)
	var reports []string
	for _, failure := range []string{"a", "a", "a", "a", "", "b", "b", "", "c", "c", "d", ""} {
		core.Probed(1, failure, 3)
		if report := core.Step(0).Report; report != nil {
			replica := report.Attempts[0].Replica
			reports = append(reports, string(replica.Health)+":"+replica.Failure)
		}
	}
	if got := strings.Join(reports, " "); got != ":a healthy: unhealthy:d" {
		t.Errorf("the reports are %s", got)
	}
}
