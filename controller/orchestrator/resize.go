package orchestrator

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// resizer follows the running tasks of jobs that have a size estimate. It grows the reservations that were shrunk too
// far, and marks the tasks that use more CPU or time than their job's others.
type resizer struct {
	state *state.State
	queue *workqueue.Queue
}

// resize grows the reservations that a host's tasks are nearing, and marks energy stragglers.
func (resizer) resize(h *workqueue.Item, foreign protocol.Resources, uses []Use) {
	free := h.Free().Minus(foreign)
	for _, use := range uses {
		attempt := h.Attempt(use.Attempt)
		if attempt == nil || attempt.Job().Size == nil || !attempt.Current() || attempt.Stop != "" {
			continue
		}
		if attempt.Straggles(use.CPU) {
			mark(h, attempt, state.Straggler, "is an energy straggler: it uses %v cores, where %v are usual",
				use.CPU, attempt.Job().Size.Limits.Rate)
		}
		free = free.Minus(grow(h, attempt, use, free))
	}
}

// grow raises an attempt's reservation to at most 1.5 times its use, and returns the increase. On a host without room,
// a task that lacks CPU runs slower, and one that lacks memory is evicted and runs again elsewhere.
func grow(h *workqueue.Item, attempt *state.Attempt, use Use, free protocol.Resources) (by protocol.Resources) {
	nearsCPU, nearsMemory := attempt.NearsReservation(use.CPU, use.Memory)
	if !nearsCPU && !nearsMemory {
		return by
	}
	asked, reserved := attempt.Job().Spec.Footprint(), attempt.Reserved
	if nearsMemory {
		by.Memory = max(min(min(use.Memory*3/2, asked.Memory)-reserved.Memory, free.Memory), 0)
		if min(use.Memory, asked.Memory) > reserved.Memory+by.Memory {
			h.Propose(&state.EvictShrunk{Host: h.Name, Attempt: attempt.ID, Used: use.Memory})
			return protocol.Resources{}
		}
	}
	if nearsCPU {
		by.CPU = max(min(min(use.CPU*3/2, asked.CPU)-reserved.CPU, free.CPU), 0)
		if by.CPU == 0 && !attempt.SizeFlags.Has(state.Squeezed) {
			mark(h, attempt, state.Squeezed, "uses %v cores with %v reserved, on a host without more, and may run slower",
				use.CPU, reserved.CPU)
		}
	}
	if by == (protocol.Resources{}) || attempt.Migration() != nil {
		return protocol.Resources{}
	}
	used := protocol.Resources{CPU: use.CPU, Memory: use.Memory}
	h.Propose(&state.Grow{Host: h.Name, Attempt: attempt.ID, By: by, Used: used})
	return by
}

func mark(h *workqueue.Item, attempt *state.Attempt, as state.SizeFlags, format string, args ...any) {
	h.Propose(&state.Mark{Host: h.Name, Attempt: attempt.ID, As: as, Message: fmt.Sprintf(format, args...)})
}

// markLongTails marks the attempts that have run for much longer than is usual for their jobs.
func (r resizer) markLongTails(h *workqueue.Item) {
	if r.state.Sizes.Writes == 0 {
		return
	}
	for _, attempt := range h.Attempts() {
		size := attempt.Job().Size
		if size == nil || size.Limits.Duration == 0 || attempt.SizeFlags.Has(state.LongTail) || attempt.Started.IsZero() ||
			!attempt.Current() || attempt.Stop != "" {
			continue
		}
		onHost := func(d time.Duration) time.Duration {
			return protocol.ScaleDuration(d, float64(state.ReferenceMHz)/float64(attempt.MHz))
		}
		usual := onHost(size.Limits.Duration)
		limit := max(onHost(size.Limits.LongTail()), usual+minLongTailExcess)
		deadline := attempt.Started.Time.Add(limit - onHost(attempt.Before))
		h.RequeueAt(deadline)
		if r.queue.Now() >= deadline {
			mark(h, attempt, state.LongTail, "is a long tail: it has run for over %s, where %s is usual",
				protocol.Duration(limit).About(), protocol.Duration(usual).About())
		}
	}
}
