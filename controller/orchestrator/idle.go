package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ordered reports whether a person has asked for the host to go off.
func (h *Host) ordered() bool {
	return h.Test.Stage == protocol.TestSleep || h.Hold != nil && h.Hold.Goal == protocol.PowerOff
}

// examined reports whether the agent and the BMC have both had their say. After a boot the BMC's may lag behind.
func (o *Orchestrator) examined(h *Host) bool {
	read := !h.Config.Control.Driver.Senses() || h.sensed == protocol.PowerOn || h.senseFailure != "" ||
		h.sensed != protocol.PowerUnknown && o.reached(h, h.Since.Time.Add(o.state.Settings.SilentAfter.Std()))
	return h.agent == Silent || h.live() && read
}

// considerSleep decides whether a host that is on should sleep, or in advise mode whether it would.
func (o *Orchestrator) considerSleep(h *Host) {
	h.staysOn = ""
	if len(h.Attempts()) > 0 {
		return
	}
	advising := o.state.Settings.Mode == protocol.Advise && !h.ordered()
	cause, stays := o.weighSleep(h, advising)
	if stays {
		h.staysOn = cause
	}
	switch {
	case stays && h.Test.Stage == protocol.TestSleep && o.trust.fresh && o.examined(h):
		o.propose(h, &state.FailTest{Host: h.Name, Cause: cause})
	case h.AdvisedOff && !advising:
		o.propose(h, &state.Advise{Host: h.Name, Cause: "advise mode has ended for it"})
	case advising && h.AdvisedOff == stays && (!stays || h.live() && o.trust.fresh):
		o.propose(h, &state.Advise{Host: h.Name, Off: !stays, Cause: cause})
	case !advising && !stays && !o.takeTestTurn(h):
		h.staysOn = "its wake test waits its turn"
	case !advising && !stays:
		h.leaving = true
		o.propose(h, &state.Sleep{Host: h.Name, Intent: o.nextIntent(), Cause: cause})
	}
}

// weighSleep returns why an empty host stays on, or why it sleeps. Advice leaves aside whether sleep has been enabled
// and tested, since it is there to show whether that is worth doing.
func (o *Orchestrator) weighSleep(h *Host, advising bool) (cause string, stays bool) {
	switch must := o.state.MustStayOn(h.Host, h.Test.Stage == protocol.TestSleep); {
	case must != "" && (!advising || o.state.Cluster.RunsController(h.Host)):
		return must, true
	case o.state.Freeze != nil:
		return "power is frozen", true
	case !o.trust.fresh:
		return "the leader has not yet heard from every host", true
	case !h.live():
		return "its agent has not answered", true
	}
	if cause := h.blocked(); cause != "" && (!advising || len(h.conditions.Blockers) > 0 || h.conditions.OwnerActive) {
		return cause, true
	}
	switch {
	case h.Test.Stage == protocol.TestSleep:
		return "a wake test", false
	case h.Hold != nil:
		return "it is held: " + h.Hold.Cause, h.Hold.Goal != protocol.PowerOff
	case o.keptAwake(h):
		return "it is within its keep-awake hours", true
	case len(h.conditions.Unready) > 0: // asleep it would look healthy, and be woken in vain for every job
		return "it is not ready: " + h.conditions.Unready[0], true
	case !o.reached(h, h.wantedUntil):
		return "tasks are to move there", true
	case o.needed(h):
		return "a waiting job will need it", true
	}
	return o.weighIdleTime(h)
}

// blocked says what makes it unsafe to switch a host off just now, or returns "".
func (h *Host) blocked() string {
	switch {
	case len(h.conditions.Blockers) > 0:
		return "it is in use: " + h.conditions.Blockers[0].String()
	case h.conditions.OwnerActive:
		return "its owner is working at it"
	case h.Config.Control.Driver.Senses() && h.senseFailure != "":
		return "its BMC cannot be read: " + h.senseFailure
	case h.Config.Control.Driver.Senses() && h.sensed != protocol.PowerOn:
		return "its BMC does not read as on"
	case h.lastRelay():
		return "Wake-on-LAN needs one awake host on its subnet"
	}
	return ""
}

// needed reports whether a waiting job counts on a host too soon for a sleep in between to pay.
func (o *Orchestrator) needed(h *Host) bool {
	from := h.node.NeededFrom()
	if from == state.Never {
		return false
	}
	if !o.reached(h, o.quietUntil(h)) {
		return true // only that keeps the job off it, and asleep it would be woken again at once
	}
	model := h.Model()
	return from.Sub(o.now) < scheduler.BreakEven(model)+model.Boot.Time.Std()+model.Shutdown.Time.Std()
}

// weighIdleTime applies rule 6. Sleeping once the idle energy equals that of a shutdown and a boot never costs more
// than twice what knowing the future would.
func (o *Orchestrator) weighIdleTime(h *Host) (cause string, stays bool) {
	settings := &o.state.Settings
	idleSince := max(h.IdleSince, h.blockedUntil)
	wait, notBefore := settings.SleepAfter.Std(), idleSince
	switch {
	case o.policy.SleepAfter != nil:
		wait = o.policy.SleepAfter(h.Host, o.wall)
	case wait == 0:
		wait, notBefore = o.breakEven(h), h.Since.Time.Add(settings.MinOn.Std())
		if spent := len(h.Wakes) - settings.BootsPerDay; spent >= 0 && !o.reached(h, h.Wakes[spent].Add(24*time.Hour)) {
			return "it has reached its limit of boots for a day", true
		}
	}
	switch {
	case wait < 0 || wait >= scheduler.NeverPays:
		return "sleeping would not pay", true
	case !o.reached(h, max(idleSince.Add(wait), notBefore)):
		return "not idle for long enough", true
	case o.isSpare(h):
		return "it is a spare", true
	}
	return "it has been idle for " + protocol.Duration(o.now.Sub(idleSince)).About(), false
}

// breakEven returns how long a host must idle before it sleeps. A plan that has just taken its last replica found it
// to be unneeded for a whole window, so that much of the wait has been answered already.
func (o *Orchestrator) breakEven(h *Host) time.Duration {
	wait := scheduler.BreakEven(h.Model())
	if h.releasedUntil > h.IdleSince && wait < scheduler.NeverPays {
		return max(wait-o.state.Settings.ScaleWindow.Std(), 0)
	}
	return wait
}
