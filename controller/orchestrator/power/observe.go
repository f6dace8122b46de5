package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// observer keeps the recorded power of the hosts that Hepor is not switching in line with what their agents and BMCs
// show. An agent's answer outweighs any reading, and a BMC that cannot be read means unknown, never off.
type observer struct {
	*env
	outages outageDetector
}

func (o *observer) observe(h *Host, hosts []*Host) {
	record := func(power protocol.Power, cause string) {
		h.Propose(&state.Observe{Host: h.Name, Power: power, Cause: cause})
	}
	switch {
	case h.Live() && h.Power != protocol.PowerOn:
		record(protocol.PowerOn, "its agent answers")
	case h.Live():
		o.checkBMC(h)
	case believedOff(h) && (h.Power != protocol.PowerOff || h.Inferred):
		record(protocol.PowerOff, "its BMC says so")
		if h.known == protocol.PowerOn || h.known == protocol.PowerBooting {
			o.outages.record(h, protocol.PowerOff, hosts)
		}
	case h.bmc.readsOn() && h.known == protocol.PowerOff && h.bmc.readAt > h.Since.Time:
		record(protocol.PowerBooting, "it was switched on from outside")
		o.outages.record(h, protocol.PowerOn, hosts)
	case h.Power == protocol.PowerOff && h.bmc.failure != "":
		record(protocol.PowerUnknown, h.bmc.failure)
	case h.Power == protocol.PowerOn && h.agent.silent() && !h.bmc.readsOn() && !h.silence.awaitsReading:
		settled := silenceSettledAt(h, &o.state.Settings)
		h.RequeueAt(settled)
		if o.now() >= settled && o.view.fresh {
			record(protocol.PowerUnknown, whyUnknown(h))
		}
	case h.Power == protocol.PowerBooting:
		h.RequeueAt(o.bootDeadline(h))
		if o.now() >= o.bootDeadline(h) {
			record(protocol.PowerUnknown, "its agent has not come up")
		}
	}
}

// whyUnknown says why the power of a silent host cannot be told.
func whyUnknown(h *Host) string {
	if h.bmc.readsOff() && !h.BMCVerified() && !h.HasFault(protocol.FaultBMC) {
		return "its agent is silent and its BMC reads off, but no wake test has shown that BMC to be its own"
	}
	return "its agent is silent, and no BMC says whether it is on"
}

// believedOff reports whether the BMC reads off and can be believed. For a host that was on, that takes a reading made
// after the agent fell silent. If the host has attempts, which would then run again, it takes a BMC that can fence.
func believedOff(h *Host) bool {
	if !h.bmc.readsOff() || /* rule:lying-bmc */ h.HasFault(protocol.FaultBMC) {
		return false
	}
	if h.known != protocol.PowerOn && len(h.Attempts()) == 0 {
		return true
	}
	return h.agent.silent() && !h.silence.awaitsReading && (len(h.Attempts()) == 0 || /* rule:fencing */ canFence(h))
}

// canFence reports whether an off from the host's BMC would prove its attempts dead.
func canFence(h *Host) bool {
	return /* rule:verified-bmc */ (h.BMCVerified() && h.Fault == "" && !h.bmc.contradicted)
}

// checkBMC marks a live host as faulty if its BMC goes on reading off. Most likely the BMC is another host's.
func (o *observer) checkBMC(h *Host) {
	if h.HasFault(protocol.FaultBMC) || !h.bmc.readsOff() {
		return
	}
	// The agent has answered since the reading. The fault must be recorded before the agent could fall silent, or the
	// host would be taken for dead.
	deadline := h.bmc.changedAt.Add(2 * o.state.Settings.Heartbeat.Std())
	if h.bmc.changedAt <= h.Since.Time { // the BMC may not have been read since the boot
		deadline = h.Since.Time.Add(2 * o.state.Settings.SilentAfter.Std())
	}
	h.RequeueAt(deadline)
	if o.now() >= deadline {
		h.Propose(&state.MarkFaulty{Host: h.Name, Kind: protocol.FaultBMC, Cause: state.BMCMismatch})
	}
}
