package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// testTurnPoll is how often a wake test that waits for another asks again.
const testTurnPoll = 2 * time.Second

// shutsDownForTest reports whether a wake test is to shut the host down through a BMC or outlet, or is doing so.
func (h *Host) shutsDownForTest() bool {
	return h.Test.Stage == protocol.TestSleep && h.Config.Control.Driver.Senses()
}

// takeTestTurn reports whether a host may begin its sleep. Wake tests shut hosts down one at a time: two hosts that
// have each other's BMC would pass tests that ran side by side. Their boots may overlap.
func (o *Orchestrator) takeTestTurn(h *Host) bool {
	if !h.shutsDownForTest() {
		return true
	}
	other := o.tested
	if other != nil && other != h && other.shutsDownForTest() && (other.Intent != nil || other.awaited) {
		o.timers.lower(h, o.now.Add(testTurnPoll))
		return false
	}
	o.tested = h
	return true
}
