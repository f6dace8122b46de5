package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
)

// bookingGrace is how long a job whose slot has come waits for it, before it is placed again.
const bookingGrace = 15 * time.Second

// maxBookings returns how many contracts one round draws up or changes. Each looks at every host.
func (s *Scheduler) maxBookings() int { return min(max(200_000/max(len(s.nodes), 1), 8), 200) }

// startBooked starts the jobs whose slots have come. It goes before the queue, which they outrank.
func (s *Scheduler) startBooked() {
	for _, e := range s.desk.booked {
		if e.due() > s.now {
			s.plan.Again = min(s.plan.Again, e.due())
			return
		}
		if len(s.plan.Places) >= maxStarted || len(s.plan.Bookings) >= s.maxBookings() {
			s.stale = true
			return
		}
		if cause, lasting := s.startSlot(e); cause != "" {
			s.rescue(e, cause, lasting)
		}
	}
}

// rescue finds another slot for a job that cannot start in its own, or else lets it join the queue.
func (s *Scheduler) rescue(e *entry, cause string, lasting bool) {
	switch at := e.slot.Start.Add(bookingGrace); {
	case !lasting && s.now < at:
		s.plan.Again = min(s.plan.Again, at)
	case s.allowed(e) == 0:
		s.rebook(e, nil, cause)
	default:
		s.rebook(e, s.replacement(e), cause)
	}
}

// startSlot starts a job in its slot, or says why it cannot, and whether waiting a little would be in vain.
func (s *Scheduler) startSlot(e *entry) (cause string, lasting bool) {
	defer e.attribute()
	slot, left := e.slot, s.allowed(e)
	if left == 0 {
		return "it is held, or its owner is at their quota", false
	}
	if cause := s.broken(e); cause != "" {
		return cause, true
	}
	s.judgeCrowding(e)
	choice := option{start: s.now, platform: slot.Platform, span: slot.End.Sub(slot.Start)}
	s.search.nodes, s.search.short = s.search.nodes[:0], true
	s.ledger.beginTrial()
	for _, seat := range slot.Seats {
		n, tasks := s.byName[seat.Host], min(seat.Tasks, left)
		switch s.visit(n); {
		case tasks == 0:
			continue
		case n.offer.Availability != Ready:
			return fmt.Sprintf("%s was not ready in time", seat.Host), false
		case !s.offered(e, n) || e.slots(n.free, n) < tasks:
			return fmt.Sprintf("other work on %s has not ended as predicted", seat.Host), false
		case s.ledger.afford(n, e.each.CPU, tasks) < tasks:
			return "the watt budget has no room for it", false
		}
		choice.shares, left = append(choice.shares, share{n, tasks}), left-tasks
		s.search.nodes = append(s.search.nodes, n)
	}
	choice.runtime, choice.energy = choice.span, e.job.Contract.Promise.Energy
	s.pencil(slot, state.Calendar.Minus)
	s.start(e, &choice, state.Reason{Rule: "by contract"})
	return "", false
}

// broken says why a job's slot cannot be had as things stand, or returns "".
func (s *Scheduler) broken(e *entry) string {
	if len(e.slot.Seats) == 0 {
		return e.job.Contract.Change
	}
	for _, seat := range e.slot.Seats {
		if cause := s.unfit(e, s.byName[seat.Host], e.slot); cause != "" {
			return cause
		}
	}
	return ""
}

func (s *Scheduler) unfit(e *entry, n *Node, slot *state.Booking) string {
	switch {
	case !e.suits(n):
		return fmt.Sprintf("%s cannot take it: %s", n.Host.Name, cmp.Or(e.barredFrom(n), "it no longer suits the job"))
	case slices.ContainsFunc(s.closures(nil, n, 0), func(c contracts.Span) bool {
		return c.Start < slot.End && c.End > slot.Start
	}):
		return fmt.Sprintf("%s is due for maintenance", n.Host.Name)
	}
	return ""
}

// replacement returns another slot for a job, or nil.
func (s *Scheduler) replacement(e *entry) *state.Booking {
	defer e.attribute()
	s.pencil(e.slot, state.Calendar.Minus)
	defer s.pencil(e.slot, state.Calendar.Plus)
	d, find := s.draft(e, s.opened(e)), s.beforeDue
	if e.slot.Start <= s.now {
		find = s.afterDue
	}
	d.requests[0].Earliest, d.requests[0].EndBy = s.now, state.Never
	if p := find(d, d.requests[0]); p.Exists() {
		return d.slot(&p)
	}
	return nil
}

// beforeDue keeps the booked start if it can, or else takes the next within the window, or else an earlier one.
func (s *Scheduler) beforeDue(d *draft, r contracts.Request) contracts.Placement {
	s.setBoard(d, nil)
	r.Latest = max(d.e.job.Contract.Aim, d.e.slot.Start)
	same := r
	same.Earliest = d.e.slot.Start
	if p := s.desk.board.Soonest(&same); p.Exists() {
		return p
	}
	return s.desk.board.Cheapest(&r)
}

// retryShare is the share of its window that a job must have left to wait for another cheap slot.
const retryShare = 0.03

// afterDue serves a job that predictions have failed. One that left the choice to Hepor tries again within half of the
// time that it has left. Otherwise it starts as soon as it can, if possible counting on nothing that is not sure.
func (s *Scheduler) afterDue(d *draft, r contracts.Request) contracts.Placement {
	b, e := &s.desk.board, d.e
	usable := func(p *contracts.Placement) bool { return p.Exists() && s.affordable(e, p) }
	if left := e.job.Contract.Aim.Sub(s.now); e.leftToHepor() && left > scale(r.Window, retryShare) {
		s.setBoard(d, s.sound)
		r.Latest = s.now.Add(left / 2)
		if p := b.Cheapest(&r); usable(&p) {
			return p
		}
	}
	r.Latest = max(e.job.Contract.StartBy, s.now)
	s.setBoard(d, s.sound)
	s.distrust()
	if p := b.Soonest(&r); usable(&p) {
		return p
	}
	s.setBoard(d, nil)
	if p := b.Soonest(&r); usable(&p) {
		return p
	}
	return contracts.Placement{}
}

// sound reports whether a host is not overdue from a boot.
func (s *Scheduler) sound(n *Node) bool {
	return n.offer.Availability != Starting || n.from > s.now.Add(overdue)
}

// distrust takes the running tasks that declared no duration to run for ever.
func (s *Scheduler) distrust() {
	for i, n := range s.desk.nodes {
		for j, stay := range n.stays {
			if r := stay.run; r == nil || r.entry == nil || r.entry.declared == 0 ||
				r.placed.Add(scale(r.entry.declared, slowdown(r.mhz))) <= s.now {
				s.desk.board.Hosts[i].Spans[j].End = state.Never
			}
		}
	}
}

// affordable reports whether the watt budgets and the ports that are in use would let a placement start, if it is to
// start now. The board knows neither.
func (s *Scheduler) affordable(e *entry, p *contracts.Placement) bool {
	s.ledger.beginTrial()
	return !slices.ContainsFunc(p.Seats, func(seat contracts.Seat) bool {
		n := s.byName[seat.Host.Name]
		return p.Start <= n.from && (!s.offered(e, n) || s.ledger.afford(n, e.each.CPU, seat.Tasks) < seat.Tasks ||
			e.slots(n.free, n) < seat.Tasks)
	})
}

func (s *Scheduler) rebook(e *entry, slot *state.Booking, cause string) {
	s.pencil(e.slot, state.Calendar.Minus)
	if e.changed = s.round; slot != nil {
		s.keepFor(slot)
	}
	s.plan.Bookings = append(s.plan.Bookings, &state.Rebook{Job: e.job.ID, Slot: slot, Cause: cause})
}

// keepFor pencils a slot in, and keeps its hosts from being put to sleep before it is committed.
func (s *Scheduler) keepFor(slot *state.Booking) {
	s.pencil(slot, state.Calendar.Plus)
	for _, seat := range slot.Seats {
		n := s.byName[seat.Host]
		s.noteBookings(n)
		s.needFrom(n, slot.Start)
	}
}

// needFrom tells the orchestrator when a host is needed, by a claim that holds nothing: the calendar does that.
func (s *Scheduler) needFrom(n *Node, at state.Time) {
	if len(n.claims) == 0 || n.claims[0].start > at {
		s.claim(n, claim{start: at, end: at})
	}
}
