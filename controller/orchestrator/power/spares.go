package power

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// spares keeps the most efficient empty hosts on, or wakes them, before any job needs them.
type spares struct {
	*env
	waker *waker
	// wanted is how many empty hosts should be awake, and at is when that is to be computed again.
	wanted int
	at     state.Time
}

// includes reports whether an idle host is among the wanted number of most efficient empty hosts.
func (s *spares) includes(h *Host, hosts []*Host) bool {
	if s.wanted == 0 || !h.demand.Eligible(h) {
		return false
	}
	better := 0
	for _, other := range hosts {
		if other != h && emptyAndAwake(other) && moreEfficient(other, h) {
			better++
		}
		if better == s.wanted {
			return false
		}
	}
	return true
}

// keep is Manager.KeepSpares. It wakes one host at a time; the commit of that wake brings the next call.
func (s *spares) keep(hosts []*Host) {
	recomputed := false
	if s.now() >= s.at {
		s.at, s.wanted = state.Never, 0
		if !s.fixedTimeout() {
			s.at, s.wanted = s.now().Add(sparePeriod), max(s.state.Settings.Spares, s.wantedForArrivals(hosts))
			recomputed = true
		}
		s.wakeForPolicy(hosts)
	}
	if s.wanted == 0 || !s.queue.AnyUndecided() && !recomputed || !s.view.fresh {
		return
	}
	missing := s.wanted
	var best *Host
	for _, h := range hosts {
		if emptyAndAwake(h) {
			missing--
		} else if !h.Awaited() && wakeable(h) && (best == nil || moreEfficient(h, best)) {
			best = h
		}
		if missing == 0 {
			return
		}
	}
	if best != nil {
		s.waker.wake(best, "a spare is wanted")
	}
}

// wantedForArrivals returns 1 if no awake host has room, at a time of day when work usually arrives so often that a
// spare would idle for less than its break-even time. The next job would otherwise pay for the same boot, and wait too.
func (s *spares) wantedForArrivals(hosts []*Host) int {
	expected := s.state.Arrivals.Expected(s.queue.Wall().Add(sparePeriod))
	if expected == 0 {
		return 0
	}
	var best *Host
	for _, h := range hosts {
		switch {
		case emptyAndAwake(h) || wakeable(h):
			if best == nil || moreEfficient(h, best) {
				best = h
			}
		case h.stage == Ready && h.demand.Eligible(h) && h.demand.HasRoom(h):
			return 0
		}
	}
	if best == nil || state.ArrivalSlot/time.Duration(expected) > state.BreakEven(best.Model()) {
		return 0
	}
	return 1
}

func (s *spares) wakeForPolicy(hosts []*Host) {
	if s.policy.WakeAhead == nil {
		return
	}
	s.at = s.now().Add(sparePeriod)
	for _, h := range hosts {
		if !h.Awaited() && wakeable(h) && s.policy.WakeAhead(h.Host, s.queue.Wall()) {
			s.waker.wake(h, "the policy asks for it")
		}
	}
}

// emptyAndAwake reports whether a host is on or booting, and free for whatever job comes next.
func emptyAndAwake(h *Host) bool {
	awake := h.Power == protocol.PowerOn && h.Intent == nil && !h.sleep.proposed && !h.AdvisedOff || h.Booting()
	return awake && !h.demand.Busy(h) && h.demand.Eligible(h) && h.demand.NeededFrom(h) == state.Never
}

// wakeable reports whether a host is asleep, and would be given work if it were woken.
func wakeable(h *Host) bool { return h.stage == Asleep && h.demand.Eligible(h) }

// moreEfficient orders hosts by the energy of their work, and those that are equal as they were added.
func moreEfficient(a, b *Host) bool {
	return cmp.Or(cmp.Compare(a.WattsPerWork(), b.WattsPerWork()), cmp.Compare(a.Index(), b.Index())) < 0
}
