package power

import (
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Host is a host's replicated state, with what this leader knows of its power. A new leader starts afresh.
type Host struct {
	*workqueue.Item
	demand Demand

	agent   agentView
	bmc     bmcView
	silence silence
	request request
	sleep   sleepState
	idle    idleState
	capping capState
	relay   relayState

	// known is the last power other than unknown.
	known protocol.Power
	// orphaned is what the attempts that were given up as duplicates may still use, until the agent answers again.
	orphaned protocol.Resources
	// stage is that of the last Availability.
	stage Stage
	seen  lastSeen
	// counted says which totals over all hosts include this one.
	counted struct{ booting, unanswered bool }
}

// lastSeen is the replicated state as of the last Manager.Changed, by which changes are noticed.
type lastSeen struct {
	power   protocol.Power
	boot    protocol.BootID
	control protocol.PowerControl
}

// Agent returns what the leader hears of the host's agent.
func (h *Host) Agent() protocol.AgentState { return h.agent.state }

// Live reports whether the agent has answered the latest Challenge, and has not fallen silent since.
func (h *Host) Live() bool { return h.agent.answered }

// Challenge returns a number that rises whenever the agent must be made to answer afresh.
func (h *Host) Challenge() uint64 { return h.agent.challenge }

// Conditions returns what the agent last reported about its host. The caller must not change it.
func (h *Host) Conditions() *protocol.Conditions { return &h.agent.conditions }

// Heat returns the higher of the thermal scores from the BMC and from the agent.
func (h *Host) Heat() protocol.Heat { return max(h.bmc.heat, h.agent.heat) }

// BMCFailure says why the BMC cannot be read, or returns "".
func (h *Host) BMCFailure() string { return h.bmc.failure }

// Booting reports whether the host is booting, or its wake has been proposed.
func (h *Host) Booting() bool { return h.counted.booting }

// SleepOrder returns the sleep that the agent is to confirm, or zero, and how it is to halt the host itself, if at all.
func (h *Host) SleepOrder() (protocol.IntentID, wire.Halt) {
	switch {
	case h.Intent == nil || h.Intent.Phase == state.Waking:
		return 0, ""
	case h.Intent.Phase == state.Asking || h.hasBMC() && !h.bmc.noShutdown:
		return h.Intent.ID, ""
	case h.Config.Control.Suspend:
		return h.Intent.ID, wire.HaltSuspend
	default:
		return h.Intent.ID, wire.HaltShutdown
	}
}

// SleepConfirmed reports whether the agent is live, and has confirmed that the host is empty for the sleep under way.
func (h *Host) SleepConfirmed() bool {
	return h.Intent != nil && h.agent.confirmed == h.Intent.ID && h.Live()
}

// hasBMC reports whether the host's power can be read, through a BMC or an outlet.
func (h *Host) hasBMC() bool { return h.Config.Control.Driver.Senses() }

// heldOff reports whether a hold asks for the host to be off.
func (h *Host) heldOff() bool { return h.Hold != nil && h.Hold.Goal == protocol.PowerOff }

// orderedOff reports whether a person has asked for the host to go off, by a hold or a wake test.
func (h *Host) orderedOff() bool { return h.Test.Stage == protocol.TestSleep || h.heldOff() }
