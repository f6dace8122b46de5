package orchestrator

import (
	"time"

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
	status := HostStatus{
		Power: h.Power, Agent: h.Agent(), BMCFailure: h.power.BMCFailure(), Conditions: *h.power.Conditions(),
		Heat: h.power.Heat(), Cap: h.power.Cap(),
	}
	if status.BMCFailure != "" {
		status.Power = protocol.PowerUnknown
	}
	switch {
	case h.Intent != nil && h.Intent.Phase == state.Waking:
		status.Why = "waking: " + h.Intent.Cause
	case h.Intent != nil:
		status.Why = "going to sleep: " + h.Intent.Cause
	case h.node.Ineligible() != "":
		status.Why = "takes no work: " + h.node.Ineligible()
	case h.Power == protocol.PowerOn && h.AdvisedOff:
		status.Why = "would be asleep, but for advise mode"
		if cause := o.state.MustStayOn(h.Host, false); cause != "" {
			status.Why = "could be asleep, but would stay on even in act mode: " + cause
		}
	case h.Power == protocol.PowerOn && len(h.Attempts()) == 0 && h.power.StaysOn() != "":
		status.Why = "stays on: " + h.power.StaysOn()
	}
	return status
}

// ServiceLoad describes a service's load over a recent period. now ties engine time to the calendar.
func (o *Orchestrator) ServiceLoad(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	return o.services.Describe(job, now, since)
}
