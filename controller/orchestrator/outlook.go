package orchestrator

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// HostStatus is what the leader knows of a host beyond the replicated state.
type HostStatus struct {
	// Power is the power to show: unknown while the BMC cannot be read, though a live host stays schedulable.
	Power      protocol.Power
	Agent      protocol.AgentState
	BMCFailure string
	Conditions protocol.Conditions
	Heat       protocol.Heat
	// Cap is the host's share of a watt budget, or zero.
	Cap protocol.Watts
	// Why says what is being done to the host, what keeps work off it, or what keeps it awake.
	Why string
}

// HostStatus describes a host.
func (o *Orchestrator) HostStatus(h *Host) HostStatus {
	outlook := HostStatus{
		Power: h.Power, Agent: h.agent, BMCFailure: h.senseFailure, Conditions: h.conditions, Heat: h.heat(), Cap: h.limit,
	}
	if h.senseFailure != "" {
		outlook.Power = protocol.PowerUnknown
	}
	switch {
	case h.Intent != nil && h.Intent.Phase == state.Waking:
		outlook.Why = "waking: " + h.Intent.Cause
	case h.Intent != nil:
		outlook.Why = "going to sleep: " + h.Intent.Cause
	case h.node.Barred() != "":
		outlook.Why = "takes no work: " + h.node.Barred()
	case h.Power == protocol.PowerOn && h.AdvisedOff:
		outlook.Why = "would be asleep, but for advise mode"
		if cause := o.state.MustStayOn(h.Host, false); cause != "" {
			outlook.Why = "could be asleep, but would stay on even in act mode: " + cause
		}
	case h.Power == protocol.PowerOn && len(h.Attempts()) == 0 && h.staysOn != "":
		outlook.Why = "stays on: " + h.staysOn
	}
	return outlook
}
