package orchestrator

import (
	"cmp"
	"fmt"

	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// offers tells the scheduler what each host can take, and from when.
type offers struct {
	state *state.State
	queue *workqueue.Queue
}

var availabilityOfStage = [...]scheduler.Availability{
	power.Unavailable: scheduler.Unavailable,
	power.Ready:       scheduler.Ready,
	power.Starting:    scheduler.Starting,
	power.Stopping:    scheduler.Stopping,
	power.Asleep:      scheduler.Asleep,
}

// build returns a host's offer, without its Slack, and sets the host's timer for when the offer may change.
func (o offers) build(h *Host, a power.Availability) scheduler.Offer {
	// Even on a host that is unavailable, Foreign counts against the watt budgets.
	offer := scheduler.Offer{
		Availability: availabilityOfStage[a.Stage], From: a.From, Ineligible: a.Cause, Foreign: a.Foreign, StaysOn: a.StaysOn,
	}
	if a.Stage == power.Unavailable {
		return offer
	}
	window := o.state.NextWindow(h.Host, o.queue.Wall())
	requeueForWindow(h.Item, window, o.queue.Wall())
	if window != nil && !begun(window, o.queue.Wall()) {
		offer.Closes, window = max(o.state.TimeOf(window.From.UnixMilli()), o.queue.Now()+1), nil
	}
	h.RequeueAt(h.streak.deprioritisedUntil)
	offer.Heat, offer.Deprioritised = h.power.Heat(), h.streak.Deprioritised(o.queue.Now())
	offer.Ineligible, offer.Occupant = o.whyIneligible(h, window), occupant(h.power.Conditions())
	return offer
}

// occupant returns the first workload of others that an agent has reported, or zero.
func occupant(conditions *protocol.Conditions) protocol.Workload {
	for _, blocker := range conditions.Blockers {
		if blocker.Workload.Kind != "" {
			return blocker.Workload
		}
	}
	return protocol.Workload{}
}

// whyIneligible says why a host takes only maintenance jobs, or returns "". window is the one under way, if any.
func (o offers) whyIneligible(h *Host, window *protocol.MaintenanceWindow) string {
	if h.Drain != "" {
		return "it is drained: " + h.Drain
	}
	if window != nil {
		until := window.Until.In(o.queue.Wall().Location()).Format("2006-01-02 15:04 MST")
		return "it is under maintenance until " + until + ": " + cmp.Or(window.Cause, "no cause was given")
	}
	if desktop := h.Config.Desktop; desktop != nil && len(desktop.Hours) > 0 {
		h.RequeueNextMinute()
		if !desktop.Hours.Contains(o.queue.Wall()) {
			return "it is a desktop, outside its hours"
		}
	}
	if h.Power != protocol.PowerOn {
		return ""
	}
	if unready := h.power.Conditions().Unready; h.power.Live() && len(unready) > 0 {
		deadline := power.ReadyDeadline(h.Host, &o.state.Settings)
		h.RequeueAt(deadline)
		if o.queue.Now() >= deadline {
			return "it is not ready: " + unready[0]
		}
	}
	if heat := h.power.Heat(); heat > o.state.Settings.MaxHeat {
		return fmt.Sprintf("it is too hot, at a thermal score of %.2f", heat)
	}
	return ""
}

// alertUnready raises one alert for each period in which a host that is not being switched fails its readiness checks.
func (o offers) alertUnready(h *Host) {
	if h.Intent != nil {
		return
	}
	conditions := h.power.Conditions()
	h.alertedUnready = h.alertedUnready && len(conditions.Unready) > 0
	if h.alertedUnready || len(conditions.Unready) == 0 || conditions.Checking || !h.power.Live() {
		return
	}
	deadline := power.ReadyDeadline(h.Host, &o.state.Settings)
	h.RequeueAt(deadline)
	if o.queue.Now() >= deadline {
		h.alertedUnready = true
		h.Propose(&state.Note{
			Kind: protocol.EventAlert, Code: protocol.EventHostNotReady, Host: h.Name,
			Message: fmt.Sprintf("%s is not ready: %s", h.Name, conditions.Unready[0]),
		})
	}
}
