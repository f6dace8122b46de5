package orchestrator

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// resize grows the reservations that a host's tasks are nearing, and marks energy stragglers.
func (o *Orchestrator) resize(h *Host, uses []Use) {
	free := h.Free().Minus(h.conditions.Foreign)
	for _, use := range uses {
		attempt := h.Attempt(use.Attempt)
		if attempt == nil || attempt.Job().Size == nil || !attempt.Current() || attempt.Stop != "" {
			continue
		}
		if attempt.Straggles(use.CPU) {
			o.mark(h, attempt, state.Straggler, "is an energy straggler: it uses %v cores, where %v are usual",
				use.CPU, attempt.Job().Size.Limits.Rate)
		}
		free = free.Minus(o.grow(h, attempt, use, free))
	}
}

// grow takes for an attempt up to half as much again as it uses, and returns what it has taken. Where the host has no
// room, the shrunk task gives way: for CPU by running slower, and for memory by running again elsewhere.
func (o *Orchestrator) grow(h *Host, attempt *state.Attempt, use Use, free protocol.Resources) (by protocol.Resources) {
	nearsCPU, nearsMemory := attempt.Nears(use.CPU, use.Memory)
	if !nearsCPU && !nearsMemory {
		return by
	}
	asked, reserved := attempt.Job().Spec.Footprint(), attempt.Reserved
	if nearsMemory {
		by.Memory = max(min(min(use.Memory*3/2, asked.Memory)-reserved.Memory, free.Memory), 0)
		if min(use.Memory, asked.Memory) > reserved.Memory+by.Memory {
			o.propose(h, &state.EvictShrunk{Host: h.Name, Attempt: attempt.ID, Used: use.Memory})
			return protocol.Resources{}
		}
	}
	if nearsCPU {
		by.CPU = max(min(min(use.CPU*3/2, asked.CPU)-reserved.CPU, free.CPU), 0)
		if by.CPU == 0 && !attempt.Fit.Has(state.Squeezed) {
			o.mark(h, attempt, state.Squeezed, "uses %v cores with %v reserved, on a host without more, and may run slower",
				use.CPU, reserved.CPU)
		}
	}
	if by == (protocol.Resources{}) || attempt.Migration() != nil {
		return protocol.Resources{}
	}
	used := protocol.Resources{CPU: use.CPU, Memory: use.Memory}
	o.propose(h, &state.Grow{Host: h.Name, Attempt: attempt.ID, By: by, Used: used})
	return by
}

func (o *Orchestrator) mark(h *Host, attempt *state.Attempt, as state.Fit, format string, args ...any) {
	o.propose(h, &state.Mark{Host: h.Name, Attempt: attempt.ID, As: as, Message: fmt.Sprintf(format, args...)})
}

// minDelay keeps the scatter of very short tasks from counting as long tails.
const minDelay = 5 * time.Second

// watchTails marks the attempts that have become long tails, and reports whether there were any.
func (o *Orchestrator) watchTails(h *Host) (marked bool) {
	if o.state.Sizes.Writes == 0 {
		return false
	}
	for _, attempt := range h.Attempts() {
		size := attempt.Job().Size
		if size == nil || size.Limits.Duration == 0 || attempt.Fit.Has(state.LongTail) || attempt.Started.IsZero() ||
			!attempt.Current() || attempt.Stop != "" {
			continue
		}
		here := func(d time.Duration) time.Duration {
			return protocol.ScaleDuration(d, float64(state.ReferenceMHz)/float64(attempt.MHz))
		}
		usual := here(size.Limits.Duration)
		limit := max(here(size.Limits.LongTail()), usual+minDelay)
		if o.reached(h, attempt.Started.Time.Add(limit-here(attempt.Before))) {
			marked = true
			o.mark(h, attempt, state.LongTail, "is a long tail: it has run for over %s, where %s is usual",
				protocol.Duration(limit).About(), protocol.Duration(usual).About())
		}
	}
	return marked
}
