package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// maxTries is how often one request goes to a BMC before the host counts as faulty.
const maxTries = 3

// retryPause is the time between the tries of a request to a BMC.
func (o *Orchestrator) retryPause() time.Duration { return o.state.Settings.BootGrace.Std() / 8 }

// step is one phase of one intent.
type step struct {
	intent protocol.IntentID
	phase  state.Phase
	tries  int
	at     state.Time
}

func (o *Orchestrator) nextIntent() protocol.IntentID {
	o.lastIntent = max(o.lastIntent, o.state.LastIntent) + 1
	return o.lastIntent
}

// committed reports, once, that the step that this leader proposed is now in the state.
func (h *Host) committed() (at state.Time, ok bool) {
	proposed := h.proposed
	h.proposed = step{}
	ok = proposed.intent == h.Intent.ID && proposed.phase == h.Intent.Phase && proposed.tries == h.Intent.Tries
	if ok {
		h.switchFailure = ""
	}
	return proposed.at, ok
}

// advance proposes the next phase of a host's intent, or another try of the present one.
func (o *Orchestrator) advance(h *Host, phase state.Phase) {
	h.proposed = step{intent: h.Intent.ID, phase: phase, tries: 1, at: o.now}
	if phase == h.Intent.Phase {
		h.proposed.tries = h.Intent.Tries + 1
	}
	o.propose(h, &state.Advance{Host: h.Name, Intent: h.Intent.ID, Phase: phase, Boot: h.Boot})
}

func (o *Orchestrator) giveUp(h *Host, power protocol.Power, cause string) {
	o.propose(h, &state.FailIntent{Host: h.Name, Intent: h.Intent.ID, Power: power, Cause: cause})
}
