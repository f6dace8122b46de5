package orchestrator

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// cannotWake says why a host that is not on cannot be woken even at a person's request, or returns "".
func (o *Orchestrator) cannotWake(h *Host) string {
	switch driver := h.Config.Control.Driver; {
	case driver == protocol.NoDriver:
		return "it has no way to be woken"
	case slices.ContainsFunc(h.StandingFaults(), barsWake):
		return "it is faulty: " + h.Fault
	case driver.Senses() && h.senseFailure != "":
		return "its BMC cannot be read: " + h.senseFailure
	case driver.Senses() && h.Power == protocol.PowerUnknown && h.sensed != protocol.PowerOff:
		return "its power is unknown"
	case driver == protocol.WakeOnLAN && h.relay() == nil:
		return "no awake host on its subnet can send it a Wake-on-LAN packet"
	}
	return ""
}

// barsWake leaves out a BMC that may be another host's, since "on" harms no host.
func barsWake(fault protocol.Fault) bool { return fault.Kind != protocol.FaultBMC }

// willNotWake says why Hepor would not wake a host of its own accord, or returns "".
func (o *Orchestrator) willNotWake(h *Host) string {
	switch {
	case h.Hold != nil && h.Hold.Goal != protocol.PowerOn:
		return "it is held: " + h.Hold.Cause
	case h.Fault != "":
		return "it is faulty: " + h.Fault
	case h.Power == protocol.PowerUnknown:
		return "its power is unknown"
	case o.state.Settings.Mode == protocol.Advise:
		return "it is off, and advise mode wakes nothing"
	case o.state.Freeze != nil:
		return "it is off, and power is frozen"
	}
	return o.cannotWake(h)
}

func (o *Orchestrator) wakeForWork(wakes []scheduler.Wake) {
	for _, wake := range wakes {
		if h := o.byNode[wake.Node]; !h.awaited && h.Power == protocol.PowerOff {
			o.wake(h, "job "+wake.Job.String()+" needs it")
		}
	}
}

// considerWake wakes a host that no job needs, for a test, a hold or its hours.
func (o *Orchestrator) considerWake(h *Host) {
	var cause string
	switch {
	case h.Power != protocol.PowerOff && h.Power != protocol.PowerUnknown:
	case h.Test.Stage == protocol.TestWake && o.cannotWake(h) != "":
		if o.trust.fresh {
			o.propose(h, &state.FailTest{Host: h.Name, Cause: o.cannotWake(h)})
		}
	case h.Test.Stage == protocol.TestWake:
		cause = "a wake test"
	case h.Hold != nil && h.Hold.Goal == protocol.PowerOn && o.cannotWake(h) == "":
		cause = "it is held on: " + h.Hold.Cause
	case o.keptAwake(h) && o.willNotWake(h) == "":
		cause = "its keep-awake hours have begun"
	}
	if cause != "" && !o.wake(h, cause) {
		o.timers.lower(h, o.now.Add(o.retryPause()))
	}
}

func (o *Orchestrator) keptAwake(h *Host) bool {
	return o.within(h, o.state.Settings.KeepAwake) || o.within(h, h.Config.KeepAwake)
}

// wake proposes to switch a host on, unless it must wait its turn, and reports whether it did.
func (o *Orchestrator) wake(h *Host, cause string) bool {
	staggered := o.policy.SleepAfter == nil && o.booting >= o.state.Settings.BootsAtOnce
	if staggered || !o.reached(h, o.earliestWake(h)) || !o.scheduler.AdmitBoot(h.node) {
		return false
	}
	o.count(h, true, false)
	id := o.nextIntent()
	h.proposed = step{intent: id, phase: state.Waking, tries: 1, at: o.now}
	o.propose(h, &state.Wake{Host: h.Name, Intent: id, Cause: cause})
	return true
}

// earliestWake is the end of a host's minimum time off.
func (o *Orchestrator) earliestWake(h *Host) state.Time {
	if o.overridden() {
		return h.Since.Time
	}
	return h.Since.Time.Add(o.state.Settings.MinOff.Std())
}

// overridden reports whether the waits of rule 6 have been replaced by a plain idle time.
func (o *Orchestrator) overridden() bool {
	return o.policy.SleepAfter != nil || o.state.Settings.SleepAfter > 0
}

// pursueWake sees a wake through. It ends when the agent reports a new boot.
func (o *Orchestrator) pursueWake(h *Host) {
	senses := h.Config.Control.Driver.Senses()
	if _, ok := h.committed(); ok {
		order := Switch{Host: h.Name, Action: On}
		if relay := h.relay(); relay != nil {
			order.Relay, order.MAC = relay.Name, cmp.Or(h.Config.Control.MAC, h.Facts.MAC)
		}
		if senses || order.Relay != "" {
			o.send(order)
		}
	}
	ignored := !senses || h.sensed == protocol.PowerOff || h.sensed == protocol.PowerUnknown && h.switchFailure != ""
	switch {
	case h.live():
		o.propose(h, &state.Observe{Host: h.Name, Power: protocol.PowerOn, Cause: "its agent answers from the same boot"})
	case o.reached(h, o.bootDeadline(h)) && o.trust.fresh:
		o.giveUp(h, protocol.PowerUnknown, fmt.Sprintf("its agent did not come up within %s of the wake",
			protocol.Duration(o.now.Sub(h.Since.Time)).About()))
	case !ignored || !o.reached(h, h.Intent.Since.Add(o.retryPause())):
	case h.Intent.Tries < maxTries:
		o.advance(h, state.Waking)
	case senses:
		power := h.sensed
		if len(h.Attempts()) > 0 || h.HasFault(protocol.FaultBMC) { // the reading was not believed before the wake either
			power = protocol.PowerUnknown
		}
		o.giveUp(h, power, fmt.Sprintf("%d requests to switch it on had no effect: %s",
			h.Intent.Tries, cmp.Or(h.switchFailure, "its BMC accepted them and still reads off")))
	}
}

func (o *Orchestrator) bootDeadline(h *Host) state.Time {
	return o.watchedSince(h).Add(2*h.Model().Boot.Time.Std() + o.state.Settings.BootGrace.Std())
}
