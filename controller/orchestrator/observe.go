package orchestrator

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// observe brings the power of a host that Hepor is not switching in line with what its agent and BMC show. It reports
// whether it proposed anything.
func (o *Orchestrator) observe(h *Host) bool {
	var power protocol.Power
	var cause string
	readsOn := h.sensed == protocol.PowerOn || h.sensed == protocol.PowerBooting
	switch {
	case h.live() && h.Power != protocol.PowerOn:
		power, cause = protocol.PowerOn, "its agent answers"
	case h.live():
		return o.doubtBMC(h)
	case o.readsOff(h) && (h.Power != protocol.PowerOff || h.Inferred):
		power, cause = protocol.PowerOff, "its BMC says so"
		if h.known == protocol.PowerOn || h.known == protocol.PowerBooting {
			defer o.surprised(h, protocol.PowerOff)
		}
	case readsOn && h.known == protocol.PowerOff && h.sensedAt > h.Since.Time:
		power, cause = protocol.PowerBooting, "it was switched on from outside"
		defer o.surprised(h, protocol.PowerOn)
	case h.Power == protocol.PowerOff && h.senseFailure != "":
		power, cause = protocol.PowerUnknown, h.senseFailure
	case h.Power == protocol.PowerOn && h.agent == Silent && !readsOn && !h.silence.unread && o.settled(h):
		power, cause = protocol.PowerUnknown, "its agent is silent, and no BMC says whether it is on"
		if h.sensed == protocol.PowerOff && !h.BMCVerified() && !h.HasFault(protocol.FaultBMC) {
			cause = "its agent is silent and its BMC reads off, but no wake test has shown that BMC to be its own"
		}
	case h.Power == protocol.PowerBooting && o.reached(h, o.bootDeadline(h)):
		power, cause = protocol.PowerUnknown, "its agent has not come up"
	default:
		return false
	}
	o.propose(h, &state.Observe{Host: h.Name, Power: power, Cause: cause})
	return true
}

// readsOff reports whether the BMC's word that a host is off can be taken. For a host that was on it takes a reading
// made after the agent fell silent, from a BMC that has not been caught lying.
func (o *Orchestrator) readsOff(h *Host) bool {
	if h.sensed != protocol.PowerOff || /* rule:lying-bmc */ h.HasFault(protocol.FaultBMC) {
		return false
	}
	if h.known != protocol.PowerOn && len(h.Attempts()) == 0 {
		return true
	}
	return h.agent == Silent && !h.silence.unread && (len(h.Attempts()) == 0 || /* rule:fencing */ h.fenceable())
}

// fenceable reports whether an off from the host's BMC would prove its attempts dead.
func (h *Host) fenceable() bool {
	return /* rule:verified-bmc */ (h.BMCVerified() && h.Fault == "" && !h.contradicted)
}

// doubtBMC marks a host faulty whose BMC goes on reading off while its agent talks. Most likely it is another host's.
func (o *Orchestrator) doubtBMC(h *Host) bool {
	if h.HasFault(protocol.FaultBMC) || h.sensed != protocol.PowerOff {
		return false
	}
	// The agent has answered since the reading. The verdict must come before it could fall silent and be taken for dead.
	verdict := h.sensedSince.Add(2 * o.state.Settings.Heartbeat.Std())
	if h.sensedSince <= h.Since.Time { // the BMC may not have been read since the boot
		verdict = h.Since.Time.Add(2 * o.state.Settings.SilentAfter.Std())
	}
	if !o.reached(h, verdict) {
		return false
	}
	o.propose(h, &state.MarkFaulty{Host: h.Name, Kind: protocol.FaultBMC, Cause: state.BMCMismatch})
	return true
}

// Booted says that a host has reported a new boot, which is about to be committed.
func (o *Orchestrator) Booted(h *Host) {
	switch {
	case h.Intent != nil && h.Intent.Phase == state.Waking:
		o.learnBoot(h)
	case h.Boot == "" || h.Intent != nil:
	case h.known == protocol.PowerOff:
		o.surprised(h, protocol.PowerOn)
	case h.known == protocol.PowerOn:
		o.surprised(h, "")
	}
}

func (o *Orchestrator) expireHold(h *Host) bool {
	if h.Hold == nil || h.Hold.Until.IsZero() || !o.reached(h, h.Hold.Until.Time) {
		return false
	}
	o.propose(h, &state.EndHold{Host: h.Name})
	return true
}

// yield clears a desktop for its owner.
func (o *Orchestrator) yield(h *Host) bool {
	if h.Config.Desktop == nil || !h.conditions.OwnerActive {
		return false
	}
	for _, attempt := range h.Attempts() {
		if attempt.Stop == "" {
			o.propose(h, &state.Evict{Host: h.Name, Cause: "the desktop's owner has returned"})
			return true
		}
	}
	return false
}
