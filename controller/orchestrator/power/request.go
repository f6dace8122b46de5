package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// request follows the latest request to switch a host. Each is committed as a step of the host's intent before it goes
// to the BMC, because the commit proves that this controller still leads.
type request struct {
	// proposed is the step whose request is to go out once it is committed.
	proposed step
	// failure says why the last request failed or was not sent.
	failure string
}

// step is one try of one phase of an intent.
type step struct {
	intent protocol.IntentID
	phase  state.Phase
	tries  int
	// at is when it was proposed.
	at state.Time
}

// takeCommitted reports, once, that the step which this leader proposed is in the state, and when it was proposed.
func (r *request) takeCommitted(intent *state.Intent) (at state.Time, ok bool) {
	proposed := r.proposed
	r.proposed = step{}
	ok = proposed.intent == intent.ID && proposed.phase == intent.Phase && proposed.tries == intent.Tries
	if ok {
		r.failure = ""
	}
	return proposed.at, ok
}

// advance proposes the next phase of a host's intent, or another try of the present one.
func advance(h *Host, phase state.Phase, now state.Time) {
	h.request.proposed = step{intent: h.Intent.ID, phase: phase, tries: 1, at: now}
	if phase == h.Intent.Phase {
		h.request.proposed.tries = h.Intent.Tries + 1
	}
	h.Propose(&state.Advance{Host: h.Name, Intent: h.Intent.ID, Phase: phase, Boot: h.Boot})
}

// failIntent ends a host's intent, leaving the host in this power state and marked as faulty.
func failIntent(h *Host, power protocol.Power, cause string) {
	h.Propose(&state.FailIntent{Host: h.Name, Intent: h.Intent.ID, Power: power, Cause: cause})
}
