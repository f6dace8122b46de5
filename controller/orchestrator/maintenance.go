package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// closingTime is how long before its maintenance a host takes no more migrations.
const closingTime = 24 * time.Hour

// maintenance returns a host's window that is under way, or else when its next begins, which is zero without one. It
// has the host looked at again when that changes.
func (o *Orchestrator) maintenance(h *Host) (present *protocol.MaintenanceWindow, next state.Time) {
	window := o.state.NextWindow(h.Host, o.wall)
	if window == nil {
		return nil, 0
	}
	if window.From.After(o.wall) {
		o.timers.lower(h, o.now.Add(min(window.From.Sub(o.wall), time.Hour)))
		return nil, max(o.state.TimeOf(window.From.UnixMilli()), o.now+1)
	}
	o.timers.lower(h, o.now.Add(min(window.Until.Sub(o.wall), time.Hour)))
	return window, 0
}

// clearForMaintenance queues again what still runs on a host whose maintenance has begun.
func (o *Orchestrator) clearForMaintenance(h *Host) bool {
	inTheWay := func(a *state.Attempt) bool { return a.Stop == "" && !a.Job().Spec.Maintenance }
	if present, _ := o.maintenance(h); present == nil || !slices.ContainsFunc(h.Attempts(), inTheWay) {
		return false
	}
	o.propose(h, &state.Evict{Host: h.Name, Cause: "its host's maintenance has begun", ForMaintenance: true})
	return true
}

// closing reports whether a host's maintenance is too near for a task to be moved there.
func (o *Orchestrator) closing(h *Host) bool {
	window := o.state.NextWindow(h.Host, o.wall)
	return window != nil && window.From.Sub(o.wall) < closingTime
}
