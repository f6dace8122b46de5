package orchestrator

import (
	"cmp"
	"fmt"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// offer tells the scheduler whether a host can be had, and when.
func (o *Orchestrator) offer(h *Host) scheduler.Offer {
	offer := o.standing(h)
	if until := o.quietUntil(h); offer.Availability != scheduler.Unavailable && !o.reached(h, until) {
		offer.From = max(offer.From, until)
		if offer.Availability == scheduler.Ready {
			offer.Availability = scheduler.Starting
		}
	}
	// Even on a host that cannot be had, this counts against the watt budgets.
	if offer.Foreign = h.conditions.Foreign.Plus(h.silence.unseen); offer.Availability == scheduler.Unavailable {
		return offer
	}
	window, closes := o.maintenance(h)
	offer.Heat, offer.Deprioritised, offer.Closes = h.heat(), o.shunned(h), closes
	offer.Ineligible, offer.Slack = o.barred(h, window), o.weighLoad(h)
	offer.Occupant = h.occupant()
	offer.StaysOn = h.Hold != nil || len(h.conditions.Blockers) > 0 || o.keptAwake(h) ||
		o.state.Settings.Mode == protocol.Act && o.state.MustStayOn(h.Host, false) != ""
	return offer
}

// occupant returns the first workload of others that the host's agent has reported, or zero.
func (h *Host) occupant() protocol.Workload {
	for _, blocker := range h.conditions.Blockers {
		if blocker.Workload.Kind != "" {
			return blocker.Workload
		}
	}
	return protocol.Workload{}
}

// barred says why a host takes only maintenance jobs, or returns "". window is the one under way, if any.
func (o *Orchestrator) barred(h *Host, window *protocol.MaintenanceWindow) string {
	desktop, on := h.Config.Desktop, h.Power == protocol.PowerOn
	switch {
	case h.Drain != "":
		return "it is drained: " + h.Drain
	case window != nil:
		until := window.Until.In(o.wall.Location()).Format("2006-01-02 15:04 MST")
		return "it is under maintenance until " + until + ": " + cmp.Or(window.Cause, "no cause was given")
	case desktop != nil && len(desktop.Hours) > 0 && !o.within(h, desktop.Hours):
		return "it is a desktop, outside its hours"
	case on && h.answered && len(h.conditions.Unready) > 0 && o.reached(h, o.readyDeadline(h)):
		return "it is not ready: " + h.conditions.Unready[0]
	case on && h.heat() > o.state.Settings.MaxHeat:
		return fmt.Sprintf("it is too hot, at a thermal score of %.2f", h.heat())
	}
	return ""
}

// tellUnready raises one alert for each spell in which a host fails its readiness checks.
func (o *Orchestrator) tellUnready(h *Host) bool {
	h.toldUnready = h.toldUnready && len(h.conditions.Unready) > 0
	failing := len(h.conditions.Unready) > 0 && !h.conditions.Checking
	if h.toldUnready || !failing || !h.live() || !o.reached(h, o.readyDeadline(h)) {
		return false
	}
	h.toldUnready = true
	o.propose(h, &state.Note{
		Kind: protocol.EventAlert, Host: h.Name, Message: fmt.Sprintf("%s is not ready: %s", h.Name, h.conditions.Unready[0]),
	})
	return true
}

// readyDeadline is how long a host that has just booted counts as coming while its checks have not passed.
func (o *Orchestrator) readyDeadline(h *Host) state.Time {
	return h.Since.Time.Add(o.state.Settings.BootGrace.Std() / 2)
}

func (o *Orchestrator) standing(h *Host) scheduler.Offer {
	unavailable := func(cause string) scheduler.Offer { return scheduler.Offer{Ineligible: cause} }
	model := h.Model()
	switch {
	case h.Facts.Capacity.CPU == 0:
		return unavailable("its agent has never reported")
	case h.Test.Stage != "":
		return unavailable("it is being tested")
	case h.Hold != nil && h.Hold.Goal == protocol.PowerOff:
		return unavailable("it is held off: " + h.Hold.Cause)
	case h.Power == protocol.PowerBooting:
		return scheduler.Offer{Availability: scheduler.Starting, From: h.Since.Time.Add(model.Boot.Time.Std())}
	case h.Power != protocol.PowerOn:
		if cause := o.willNotWake(h); cause != "" {
			return unavailable(cause)
		}
		if h.Power == protocol.PowerStopping {
			return scheduler.Offer{Availability: scheduler.Stopping, From: o.earliestWake(h).Add(model.Shutdown.Time.Std())}
		}
		if !o.reached(h, o.earliestWake(h)) {
			return scheduler.Offer{Availability: scheduler.Stopping, From: o.earliestWake(h)}
		}
		return scheduler.Offer{Availability: scheduler.Asleep}
	case h.agent == Silent:
		return unavailable("its agent is silent")
	case !h.answered && o.reached(h, h.challengedAt.Add(2*o.state.Settings.SilentAfter.Std())):
		return unavailable("its agent does not answer")
	case h.sensed == protocol.PowerOff && h.sensedSince > h.Since.Time && h.Fault == "":
		return unavailable("its BMC reads off")
	case h.Config.Desktop != nil && h.conditions.OwnerActive:
		return unavailable("its owner is working at it")
	case h.Intent != nil || !h.answered || len(h.conditions.Unready) > 0 && !o.reached(h, o.readyDeadline(h)):
		return scheduler.Offer{Availability: scheduler.Starting, From: h.Since.Time}
	}
	return scheduler.Offer{Availability: scheduler.Ready}
}
