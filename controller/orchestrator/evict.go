package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// evictor stops and requeues the tasks of a host that is wanted for something else. It leaves alone a host that is
// being switched.
type evictor struct {
	state *state.State
	queue *workqueue.Queue
}

// evictForOwner clears a desktop whose owner has returned.
func (evictor) evictForOwner(h *workqueue.Item, conditions *protocol.Conditions) {
	running := func(a *state.Attempt) bool { return a.Stop == "" }
	if h.Intent == nil && h.Config.Desktop != nil && conditions.OwnerActive && slices.ContainsFunc(h.Attempts(), running) {
		h.Propose(&state.Evict{Host: h.Name, Cause: "the desktop's owner has returned"})
	}
}

// evictForMaintenance clears a host whose maintenance has begun of all but maintenance jobs.
func (e evictor) evictForMaintenance(h *workqueue.Item) {
	if h.Intent != nil {
		return
	}
	window := e.state.NextWindow(h.Host, e.queue.Wall())
	requeueForWindow(h, window, e.queue.Wall())
	ordinary := func(a *state.Attempt) bool { return a.Stop == "" && !a.Job().Spec.Maintenance }
	if window != nil && begun(window, e.queue.Wall()) && slices.ContainsFunc(h.Attempts(), ordinary) {
		h.Propose(&state.Evict{Host: h.Name, Cause: "its host's maintenance has begun", ForMaintenance: true})
	}
}

func begun(window *protocol.MaintenanceWindow, wall time.Time) bool { return !window.From.After(wall) }

// requeueForWindow sets a host's timer for when its next maintenance window, which may be nil, begins or ends.
func requeueForWindow(h *workqueue.Item, window *protocol.MaintenanceWindow, wall time.Time) {
	switch {
	case window == nil:
	case begun(window, wall):
		h.RequeueAfter(min(window.Until.Sub(wall), maxCalendarWait))
	default:
		h.RequeueAfter(min(window.From.Sub(wall), maxCalendarWait))
	}
}
