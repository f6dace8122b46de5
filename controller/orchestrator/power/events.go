package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Changed says that a command has touched a host.
func (m *Manager) Changed(h *Host) {
	if h.seen.power != h.Power || h.seen.boot != h.Boot {
		h.seen.power, h.seen.boot = h.Power, h.Boot
		m.challenge(h) // only an answer to what is sent from now on shows that the agent is there in this state
		m.silences.stale = m.silences.stale || m.state.Freeze != nil
		if h.Power == protocol.PowerOff { // remembered load would keep work, and so a wake, away for ever
			h.agent.conditions, h.agent.heat, h.orphaned = protocol.Conditions{}, 0, protocol.Resources{}
		}
	}
	if len(h.Attempts()) > 0 {
		h.known = protocol.PowerOn
	} else if h.Power != protocol.PowerUnknown {
		h.known = h.Power
	}
	if h.seen.control != h.Config.Control {
		h.seen.control, h.silence.awaitsReading = h.Config.Control, false
		h.bmc.forget()
		h.capping.forgetBMC()
		if h.hasBMC() {
			m.send(Switch{Host: h.Name, Action: Read})
		}
	}
	m.subnets.join(h)
	m.caps.stale = true
	h.Touch()
}

// Heard says that something has come from a host's agent.
func (m *Manager) Heard(h *Host) {
	if h.agent.state == protocol.AgentLive {
		return
	}
	if h.agent.silent() {
		m.challenge(h)
		m.silences.stale = m.silences.stale || h.silence.suspect
	}
	h.agent.set(protocol.AgentLive, m.now())
	h.silence = silence{}
	h.Touch()
}

// Silent says that a host's agent has not been heard for too long.
func (m *Manager) Silent(h *Host) {
	if h.agent.silent() {
		return
	}
	h.agent.set(protocol.AgentSilent, m.now())
	if h.known == protocol.PowerOn {
		m.silences.stale = true
		if h.hasBMC() {
			h.silence.awaitsReading = true
			m.send(Switch{Host: h.Name, Action: Read})
		}
	}
	h.Touch()
}

// Reported passes on a new report, and whether it answers the host's latest Challenge.
func (m *Manager) Reported(h *Host, report *wire.Report, answered bool) {
	answered = answered && !h.agent.silent() // the end of a silence brings a new challenge
	m.Heard(h)
	m.caps.stale = m.caps.stale || h.agent.conditions.Foreign != report.Conditions.Foreign
	h.agent.record(report, answered, m.now())
	if answered {
		h.orphaned = protocol.Resources{}
		h.bmc.agentAnswered()
	}
	h.Touch()
}

// Booted says that a host has reported a new boot, which is about to be committed.
func (m *Manager) Booted(h *Host) {
	switch {
	case h.Intent != nil && h.Intent.Phase == state.Waking:
		m.waker.learnBootTime(h)
	case h.Boot == "" || h.Intent != nil:
	case h.known == protocol.PowerOff:
		m.observer.outages.record(h, protocol.PowerOn, m.hosts)
	case h.known == protocol.PowerOn:
		m.observer.outages.record(h, restarted, m.hosts)
	}
}

// BMCReading passes on a reading of a host's BMC, or why it failed.
func (m *Manager) BMCReading(h *Host, power protocol.Power, failure string, heat protocol.Heat) {
	if power == protocol.PowerOff && !h.bmc.readsOff() && h.known == protocol.PowerOn {
		m.challenge(h) // an answer proves the reading wrong
	}
	h.bmc.record(power, failure, heat, m.now())
	h.silence.awaitsReading = false
	h.Touch()
}

// HeatChanged passes on the thermal score of a host's own sensors.
func (m *Manager) HeatChanged(h *Host, heat protocol.Heat) {
	h.agent.heat = heat
	h.Touch()
}

// Switched passes on a power driver's answer to a Switch.
func (m *Manager) Switched(h *Host, action Action, failure string, unsupported bool) {
	switch {
	case action == Cap:
		m.caps.answered(h, failure, unsupported)
	case action == Shutdown && unsupported:
		h.bmc.noShutdown = true
		m.resync(h)
	default:
		h.request.failure = failure
	}
	h.Touch()
}

// BusLost says that messages may have been missed. The view is no longer fresh, and every agent must answer again.
func (m *Manager) BusLost() {
	m.view.since, m.view.fresh = m.now(), false
	for _, h := range m.hosts {
		h.agent.set(protocol.AgentUnheard, m.now())
		h.silence = silence{}
		m.challenge(h)
		m.view.count(h, h.known == protocol.PowerOn)
		h.Touch()
	}
}

// Dismiss takes an administrator's word that the hosts that are silent now are no sign of a network fault.
func (m *Manager) Dismiss() {
	for _, h := range m.hosts {
		if h.agent.silent() {
			h.silence.suspect, h.silence.dismissed = false, true
		}
	}
}
