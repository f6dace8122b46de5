package orchestrator

import (
	"testing"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func TestASuspectHostIsDrainedOnlyIfItsWorkSucceedsElsewhere(t *testing.T) {
	for _, c := range []struct {
		name                   string
		work                   string
		exitCode               int
		drained, deprioritised bool
	}{
		{name: "the same work succeeds", work: "sim", drained: true},
		{name: "the same work fails", work: "sim", exitCode: 1},
		{name: "other work succeeds", work: "plot", deprioritised: true},
	} {
		var queue workqueue.Queue
		var detector failureDetector
		suspect, other := &Host{Item: queue.Add(&state.Host{Name: "a"})}, &Host{Item: queue.Add(&state.Host{Name: "b"})}
		var id protocol.AttemptID
		end := func(h *Host, work string, exitCode int) {
			id++
			result := &protocol.Result{Outcome: protocol.Exited, ExitCode: exitCode}
			for range 2 { // an agent repeats a result
				detector.record(h, endedAttempt{id: id, work: workKind{name: work}, result: result}, true, 1)
			}
		}
		for range failuresToDeprioritise {
			if suspect.streak.Deprioritised(1) {
				t.Fatalf("it is deprioritised after %d failures", id)
			}
			end(suspect, "sim", 1)
		}
		end(other, c.work, c.exitCode)
		drained, deprioritised := len(queue.Take()) == 1 && suspect.Awaited(), suspect.streak.Deprioritised(1)
		if drained != c.drained || deprioritised != c.deprioritised {
			t.Errorf("%s: drained %v, deprioritised %v", c.name, drained, deprioritised)
		}
	}
}
