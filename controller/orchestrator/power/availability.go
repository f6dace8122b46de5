package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Stage is how far a host is from being able to run work.
type Stage int

const (
	// Unavailable can neither run work nor be woken for it.
	Unavailable Stage = iota
	// Ready can run work now.
	Ready
	// Starting is expected to be Ready at Availability.From.
	Starting
	// Stopping is expected to be Asleep at Availability.From.
	Stopping
	// Asleep can be woken now.
	Asleep
)

// Availability is what power management tells a scheduler about a host.
type Availability struct {
	Stage Stage
	From  state.Time
	// Cause says why the host is Unavailable.
	Cause string
	// Foreign is what is used on the host besides the attempts in the state.
	Foreign protocol.Resources
	// StaysOn is set if a host that is not Unavailable would be on even without work.
	StaysOn bool
}

// ReadyDeadline returns until when a host that has just booted counts as Starting while its readiness checks fail.
func ReadyDeadline(host *state.Host, settings *protocol.Settings) state.Time {
	return host.Since.Time.Add(settings.BootGrace.Std() / 2)
}

func unavailable(cause string) Availability { return Availability{Cause: cause} }

// availabilityOf also sets the host's timer for when the result may change without any event.
func (m *Manager) availabilityOf(h *Host) Availability {
	var a Availability
	switch {
	case h.Facts.Capacity.CPU == 0:
		a = unavailable("its agent has never reported")
	case h.Test.Stage != "":
		a = unavailable("it is being tested")
	case h.heldOff():
		a = unavailable("it is held off: " + h.Hold.Cause)
	case h.Power == protocol.PowerBooting:
		a = Availability{Stage: Starting, From: h.Since.Time.Add(h.Model().Boot.Time.Std())}
	case h.Power == protocol.PowerOn:
		a = availabilityWhenOn(m.env, h)
	default:
		a = availabilityWhenOff(m.env, h)
	}
	a.Foreign = h.Conditions().Foreign.Plus(h.orphaned)
	if a.Stage == Unavailable {
		return a
	}
	if until := m.quarantinedUntil(h); m.now() < until {
		h.RequeueAt(until)
		a.From = max(a.From, until)
		if a.Stage == Ready {
			a.Stage = Starting
		}
	}
	a.StaysOn = h.Hold != nil || len(h.Conditions().Blockers) > 0
	if !a.StaysOn {
		m.requeueForKeepAwakeHours(h)
		a.StaysOn = m.inKeepAwakeHours(h) || m.state.Settings.Mode == protocol.Act && m.state.MustStayOn(h.Host, false) != ""
	}
	return a
}

func availabilityWhenOff(e *env, h *Host) Availability {
	if cause := automaticWakeObstacle(e.state, h); cause != "" {
		return unavailable(cause)
	}
	switch earliest := e.earliestWake(h); {
	case h.Power == protocol.PowerStopping:
		return Availability{Stage: Stopping, From: earliest.Add(h.Model().Shutdown.Time.Std())}
	case e.now() < earliest:
		h.RequeueAt(earliest)
		return Availability{Stage: Stopping, From: earliest}
	}
	return Availability{Stage: Asleep}
}

func availabilityWhenOn(e *env, h *Host) Availability {
	if h.agent.silent() {
		return unavailable("its agent is silent")
	}
	if !h.Live() {
		deadline := h.agent.challengedAt.Add(2 * e.state.Settings.SilentAfter.Std())
		h.RequeueAt(deadline)
		if e.now() >= deadline {
			return unavailable("its agent does not answer")
		}
	}
	starting := Availability{Stage: Starting, From: h.Since.Time}
	switch readyBy := ReadyDeadline(h.Host, &e.state.Settings); {
	case h.bmc.readsOff() && h.bmc.changedAt > h.Since.Time && h.Fault == "":
		return unavailable("its BMC reads off")
	case h.Config.Desktop != nil && h.Conditions().OwnerActive:
		return unavailable("its owner is working at it")
	case h.Intent != nil || !h.Live():
		return starting
	case len(h.Conditions().Unready) > 0 && e.now() < readyBy:
		h.RequeueAt(readyBy)
		return starting
	}
	return Availability{Stage: Ready}
}
