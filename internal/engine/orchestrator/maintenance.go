package orchestrator

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// closingTime is how long before its maintenance a host takes no more migrations.
const closingTime = 24 * time.Hour

// nextWindow returns a host's present or next maintenance with the time at which it begins, or nil. It has the host
// looked at again when that changes.
func (o *Orchestrator) nextWindow(h *Host) (*protocol.MaintenanceWindow, state.Time) {
	window := o.state.NextWindow(h.Host, o.wall)
	if window == nil {
		return nil, 0
	}
	from := o.state.TimeOf(window.From.UnixMilli())
	if window.From.After(o.wall) {
		o.timers.lower(h, o.now.Add(min(window.From.Sub(o.wall), time.Hour)))
		return window, max(from, o.now+1)
	}
	o.timers.lower(h, o.now.Add(min(window.Until.Sub(o.wall), time.Hour)))
	return window, 0
}

// maintained says why a host is under maintenance, or returns "".
func (o *Orchestrator) maintained(h *Host) string {
	if window, from := o.nextWindow(h); window != nil && from == 0 {
		until := window.Until.In(o.wall.Location()).Format("2006-01-02 15:04 MST")
		return "it is under maintenance until " + until + ": " + cmp.Or(window.Reason, "no reason was given")
	}
	return ""
}

// clearForMaintenance queues again what still runs on a host whose maintenance has begun.
func (o *Orchestrator) clearForMaintenance(h *Host) bool {
	if o.maintained(h) == "" || !slices.ContainsFunc(h.Attempts(), func(a *state.Attempt) bool {
		return a.Stop == "" && !a.Job().Spec.Maintenance
	}) {
		return false
	}
	o.propose(h, &state.Evict{Host: h.Name, Cause: "its host's maintenance has begun"})
	return true
}

// closing reports whether a host's maintenance is too near for a task to be moved there.
func (o *Orchestrator) closing(h *Host) bool {
	window := o.state.NextWindow(h.Host, o.wall)
	return window != nil && window.From.Sub(o.wall) < closingTime
}
