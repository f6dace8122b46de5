package orchestrator

import (
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// What the leader hears of an agent.
const (
	Unheard = protocol.AgentUnheard
	Live    = protocol.AgentLive
	Silent  = protocol.AgentSilent
)

// Host is a host's replicated state together with what this leader has seen of it.
type Host struct {
	*state.Host
	// Ignored is set on a host that the engine has stopped deciding about, after faults in doing so.
	Ignored bool
	node    *scheduler.Node
	// order rises as hosts are added.
	order int

	agent      protocol.AgentState
	agentSince state.Time
	reportedAt state.Time
	// challenge rises whenever earlier reports stop counting, and answered is set by a report that replies to the latest.
	// No delayed message can do that, so it shows that the agent is alive, in this boot, with its present orders.
	challenge    uint64
	challengedAt state.Time
	answered     bool
	conditions   protocol.Conditions
	confirmed    protocol.IntentID
	// blockedUntil is when the last blocker went away.
	blockedUntil state.Time

	sensed       protocol.Power
	sensedAt     state.Time
	senseFailure string
	// sensedSince is when the reading last changed.
	sensedSince state.Time
	// contradicted is set from when the agent answers although the BMC reads off, until the BMC reads on.
	contradicted       bool
	bmcHeat, agentHeat protocol.Heat
	// known is the last power other than unknown.
	known protocol.Power

	// proposed is the step of the host's intent whose request is to go out once it is committed.
	proposed      step
	switchFailure string
	// inherited is a sleep that an earlier leader began.
	inherited protocol.IntentID
	// unheeded is set if an earlier leader was still waiting out Host.Unheeded. Engine time may leap at an election.
	unheeded bool
	// agentHalts and agentCaps are set once the BMC has turned out not to offer these.
	agentHalts, agentCaps bool
	limit                 protocol.Watts
	// capInDoubt is set while the BMC may hold another cap than limit.
	capInDoubt bool
	// capUnsent is set while limit waits for the commit of Host.Capped. capsAsked counts the unanswered requests.
	capUnsent   bool
	capsAsked   int
	toldUnready bool
	// staysOn says what last kept the idle host from sleeping.
	staysOn string

	// mobile counts its attempts that could move, and draining is set while some wait to because it is drained.
	mobile   int
	draining bool
	// room is what it had free for them when it was last looked at.
	room protocol.Resources
	// band is whether its load is under the low threshold (-1) or over the high one (1).
	band int
	// sampled is set from a sample of its tasks' use until that has been weighed.
	sampled bool
	// wantedUntil keeps a host on that was woken to take moving tasks.
	wantedUntil state.Time
	// releasedUntil is when a replica that its service has no need of should have ended.
	releasedUntil state.Time

	silence silence
	streak  streak
	membership

	// The state as last seen, by which changes are noticed.
	power   protocol.Power
	boot    protocol.BootID
	control protocol.PowerControl

	changed, awaited, undecided, leaving, booting, unsure bool
	due                                                   state.Time
	slot                                                  int
}

// Agent returns what the leader hears of the host's agent.
func (h *Host) Agent() protocol.AgentState { return h.agent }

// Awaited reports whether a command about the host is on its way.
func (h *Host) Awaited() bool { return h.awaited }

// Challenge returns a number that rises whenever the agent must be made to answer afresh.
func (h *Host) Challenge() uint64 { return h.challenge }

// SleepOrder returns what the agent is to be told about sleeping.
func (h *Host) SleepOrder() (protocol.IntentID, wire.Halt) {
	switch control := h.Config.Control; {
	case h.Intent == nil || h.Intent.Phase == state.Waking:
		return 0, ""
	case h.Intent.Phase == state.Asking || control.Driver.Senses() && !h.agentHalts:
		return h.Intent.ID, ""
	case control.Suspend:
		return h.Intent.ID, wire.HaltSuspend
	default:
		return h.Intent.ID, wire.HaltShutdown
	}
}

// AgentCap returns the watts that the agent must keep to by itself, or zero.
func (h *Host) AgentCap() protocol.Watts {
	if h.agentCaps || !h.Config.Control.Driver.Senses() {
		return h.limit
	}
	return 0
}

func (h *Host) live() bool { return h.agent == Live && h.answered }

func (h *Host) heat() protocol.Heat { return max(h.bmcHeat, h.agentHeat) }

func (o *Orchestrator) challenge(h *Host) {
	h.challenge, h.challengedAt, h.answered = h.challenge+1, o.now, false
	o.orders.Resync = append(o.orders.Resync, h)
}

// Heard says that something has come from a host's agent.
func (o *Orchestrator) Heard(h *Host) {
	if h.agent == Live {
		return
	}
	if h.agent == Silent {
		o.challenge(h)
		o.trust.recount = o.trust.recount || h.silence.suspect
	}
	h.agent, h.agentSince, h.silence = Live, o.now, silence{unseen: h.silence.unseen}
	o.touch(h)
}

// Silent says that a host's agent has not been heard for too long.
func (o *Orchestrator) Silent(h *Host) {
	if h.agent == Silent {
		return
	}
	h.agent, h.agentSince, h.answered = Silent, o.now, false
	if h.known == protocol.PowerOn {
		o.trust.recount = true
		if h.Config.Control.Driver.Senses() {
			h.silence.unread = true
			o.send(Switch{Host: h.Name, Action: Read})
		}
	}
	o.touch(h)
}

// Reported passes on a new report, and whether it answers the host's latest Challenge.
func (o *Orchestrator) Reported(h *Host, report *wire.Report, answered bool) {
	returned := h.agent == Silent
	o.Heard(h)
	if len(h.conditions.Blockers) > 0 || h.conditions.OwnerActive {
		h.blockedUntil = o.now
	}
	o.caps.stale = o.caps.stale || h.conditions.Foreign != report.Conditions.Foreign
	h.reportedAt, h.answered = o.now, answered && !returned
	h.conditions = report.Conditions
	// A delayed report may withdraw a confirmation, but only an answer may give one.
	if h.answered {
		h.confirmed, h.silence.unseen = report.Confirmed, protocol.Resources{}
		h.contradicted = h.contradicted || h.sensed == protocol.PowerOff
	} else if report.Confirmed != h.confirmed {
		h.confirmed = 0
	}
	o.touch(h)
}

// BMCReading passes on a reading of a host's BMC.
func (o *Orchestrator) BMCReading(h *Host, power protocol.Power, failure string, heat protocol.Heat) {
	if power != h.sensed {
		h.sensedSince = o.now
		if power == protocol.PowerOff && h.known == protocol.PowerOn {
			o.challenge(h) // an answer proves the reading wrong
		}
	}
	h.contradicted = h.contradicted && (power == protocol.PowerOff || power == protocol.PowerUnknown)
	h.sensed, h.sensedAt, h.senseFailure, h.bmcHeat, h.silence.unread = power, o.now, failure, heat, false
	o.touch(h)
}

// HeatChanged passes on the score of a host's own sensors.
func (o *Orchestrator) HeatChanged(h *Host, heat protocol.Heat) {
	h.agentHeat = heat
	o.touch(h)
}

// Switched passes on a BMC's answer.
func (o *Orchestrator) Switched(h *Host, action Action, failure string, unsupported bool) {
	switch {
	case action == Cap:
		o.capAnswered(h, failure, unsupported)
	case action == Shutdown && unsupported:
		h.agentHalts = true
		o.orders.Resync = append(o.orders.Resync, h)
	default:
		h.switchFailure = failure
	}
	o.touch(h)
}
