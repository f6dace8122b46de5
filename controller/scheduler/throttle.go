package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
)

// throttle bounds the cost of jobs that wait with a claim, since every round plans them all again. It limits their
// number, and on a large fleet pauses the rounds while many wait for boots.
type throttle struct {
	state *state.State
	round *round
	fleet *fleet.Fleet

	// until is the end of the pause.
	until state.Time
}

// saturated reports whether a round has let as many jobs claim a later start as it may.
func (t *throttle) saturated(deferred int) bool {
	if len(t.fleet.Nodes) <= smallFleet || t.round.awaited == nil {
		return deferred >= maxDeferred
	}
	return deferred >= maxAwaiting || deferred >= maxDeferred && len(t.round.plan.Wakes) >= t.state.Settings.BootsAtOnce
}

// pauseAfter ends a round. The pause is at most a tenth of the boot that the jobs wait for anyway.
func (t *throttle) pauseAfter(deferred int) {
	if n := t.round.awaited; n != nil && len(t.fleet.Nodes) > smallFleet && deferred > fewAwaiting {
		t.until = t.round.Now.Add(min(time.Duration(deferred)*pausePerJob, maxPause, n.BootTime()/10))
	}
}

// lift ends the pause.
func (t *throttle) lift() { t.until = 0 }
