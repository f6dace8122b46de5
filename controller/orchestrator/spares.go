package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// sparePeriod is how often the need for spares is weighed when nothing happens.
const sparePeriod = 5 * time.Minute

// spares keeps idle hosts on, or wakes them, before any job needs them.
type spares struct {
	at state.Time
	// wanted is how many empty hosts should be awake.
	wanted int
}

// empty reports whether a host is awake or waking, and free for whatever comes next.
func (h *Host) empty() bool {
	awake := h.Power == protocol.PowerOn && h.Intent == nil && !h.leaving && !h.AdvisedOff || h.booting
	return awake && len(h.Attempts()) == 0 && h.node.Barred() == "" && h.node.NeededFrom() == state.Never
}

// isSpare reports whether a host is among the most frugal of the empty ones that are wanted.
func (o *Orchestrator) isSpare(h *Host) bool {
	if o.spares.wanted == 0 || h.node.Barred() != "" {
		return false
	}
	better := 0
	for _, other := range o.hosts {
		if other != h && other.empty() && scheduler.Frugal(other.node, h.node) < 0 {
			if better++; better == o.spares.wanted {
				return false
			}
		}
	}
	o.timers.lower(h, o.spares.at)
	return true
}

func (o *Orchestrator) keepSpares() {
	s, due := &o.spares, false
	if o.now >= s.at {
		s.at, s.wanted = state.Never, 0
		if !o.overridden() {
			s.at, s.wanted = o.now.Add(sparePeriod), max(o.state.Settings.Spares, o.wantedAhead())
			due = true
		}
		o.askPolicy()
	}
	if s.wanted == 0 || len(o.undecided) == 0 && !due || !o.trust.fresh {
		return
	}
	missing := s.wanted
	var best *Host
	for _, h := range o.hosts {
		if h.empty() {
			if missing--; missing == 0 {
				return
			}
		} else if !h.awaited && h.node.Wakeable() && (best == nil || scheduler.Frugal(h.node, best.node) < 0) {
			best = h
		}
	}
	if best != nil {
		o.wake(best, "a spare is wanted")
	}
}

// wantedAhead returns 1 if no awake host has room, at a time of day when work usually arrives so often that a spare
// would idle for less than its break-even time. That job would otherwise pay for the same boot, and wait for it.
func (o *Orchestrator) wantedAhead() int {
	expected := o.state.Arrivals.Expected(o.wall.Add(sparePeriod))
	if expected == 0 {
		return 0
	}
	var best *Host
	for _, h := range o.hosts {
		switch {
		case h.empty() || h.node.Wakeable():
			if best == nil || scheduler.Frugal(h.node, best.node) < 0 {
				best = h
			}
		case h.node.Standing() == scheduler.Ready && h.node.Barred() == "" && h.Free().CPU >= protocol.Core:
			return 0
		}
	}
	if best == nil || state.ArrivalSlot/time.Duration(expected) > scheduler.BreakEven(best.Model()) {
		return 0
	}
	return 1
}

func (o *Orchestrator) askPolicy() {
	if o.policy.WakeAhead == nil {
		return
	}
	o.spares.at = o.now.Add(sparePeriod)
	for _, h := range o.hosts {
		if !h.awaited && h.node.Wakeable() && o.policy.WakeAhead(h.Host, o.wall) {
			o.wake(h, "the policy asks for it")
		}
	}
}
