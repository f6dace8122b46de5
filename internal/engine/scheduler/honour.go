package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/engine/contracts"
	"github.com/heporcloud/hepor/internal/engine/state"
)

const (
	// bookingGrace is how long a job whose slot has come waits for it, before it is placed again.
	bookingGrace = 15 * time.Second
	// inspectEvery is how often other hosts are sought for the bookings of one that is in trouble.
	inspectEvery = time.Minute
	// mostBookings is how many contracts one round draws up or changes.
	mostBookings = 200
)

// startBooked starts the jobs whose slots have come. It goes before the queue, which they outrank.
func (s *Scheduler) startBooked() {
	for _, e := range s.desk.booked {
		if e.due() > s.now {
			s.plan.Again = min(s.plan.Again, e.due())
			return
		}
		if len(s.plan.Places) >= mostStarted || len(s.plan.Bookings) >= mostBookings {
			s.stale = true
			return
		}
		cause, lasting := s.startSlot(e)
		switch patience := e.slot.Start.Add(bookingGrace); {
		case cause == "":
		case !lasting && s.now < patience:
			s.plan.Again = min(s.plan.Again, patience)
		case s.allowed(e) == 0:
			s.rebook(e, nil, cause)
		default:
			s.rebook(e, s.replacement(e), cause)
		}
	}
}

// startSlot starts a job in its slot, or says why it cannot, and whether waiting a little would be in vain.
func (s *Scheduler) startSlot(e *entry) (cause string, lasting bool) {
	slot, left := e.slot, s.allowed(e)
	if left == 0 {
		return "it is held, or its owner is at their quota", false
	}
	if cause := s.broken(e); cause != "" {
		return cause, true
	}
	choice := option{start: s.now, platform: slot.Platform, span: slot.End.Sub(slot.Start)}
	s.search.nodes, s.search.short = s.search.nodes[:0], true
	s.ledger.beginTrial()
	for _, seat := range slot.Seats {
		n, tasks := s.node(seat.Host), min(seat.Tasks, left)
		switch s.visit(n); {
		case tasks == 0:
			continue
		case n.offer.Standing != Ready:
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
		if cause := s.unfit(e, s.node(seat.Host), e.slot); cause != "" {
			return cause
		}
	}
	return ""
}

func (s *Scheduler) unfit(e *entry, n *Node, slot *state.Booking) string {
	switch {
	case !e.suits(n):
		return fmt.Sprintf("%s cannot take it: %s", n.Host.Name, cmp.Or(n.offer.Barred, "it no longer suits the job"))
	case slices.ContainsFunc(s.closures(nil, n, 0), func(c contracts.Span) bool {
		return c.Start < slot.End && c.End > slot.Start
	}):
		return fmt.Sprintf("%s is due for maintenance", n.Host.Name)
	}
	return ""
}

// replacement returns another slot for a job, or nil: at the same time if it can be had, and otherwise as soon as can be.
func (s *Scheduler) replacement(e *entry) *state.Booking {
	terms, late := &e.job.Contract.Terms, e.slot.Start <= s.now
	s.pencil(e.slot, state.Calendar.Minus)
	defer s.pencil(e.slot, state.Calendar.Plus)
	d := s.draft(e, s.now)
	r, b := &d.requests[0], &s.desk.board
	r.Earliest, r.Latest, r.EndBy = max(e.slot.Start, s.now), max(terms.StartBy, s.now), state.Never
	if !late {
		r.Latest = max(terms.Aim, r.Earliest)
	}
	// Predictions have failed this job once. It now counts on nothing to end or to come up that is not due to.
	for _, wary := range [...]bool{late, false} {
		s.setBoard(d, func(n *Node) bool { return !wary || n.from > s.now.Add(overdue) || n.offer.Standing == Ready })
		if wary {
			s.distrust()
		}
		if p := b.Soonest(r); p.Exists() && (p.Start > s.now || wary || !late) && s.affordable(e, &p) {
			return d.slot(&p)
		}
		if r.Earliest = s.now; !late {
			if p := b.Cheapest(r); p.Exists() {
				return d.slot(&p)
			}
			break
		}
	}
	return nil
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
		n := s.node(seat.Host.Name)
		return p.Start <= n.from && (!s.offered(e, n) || s.ledger.afford(n, e.each.CPU, seat.Tasks) < seat.Tasks ||
			e.slots(n.free, n) < seat.Tasks)
	})
}

func (s *Scheduler) rebook(e *entry, slot *state.Booking, cause string) {
	s.pencil(e.slot, state.Calendar.Minus)
	if slot != nil {
		s.pencil(slot, state.Calendar.Plus)
	}
	s.plan.Bookings = append(s.plan.Bookings, &state.Rebook{Job: e.job.ID, Slot: slot, Cause: cause})
}

// keepBookedHosts has each host with bookings kept on or woken for the first, and moves those of hosts in trouble.
func (s *Scheduler) keepBookedHosts() {
	inspect := false
	s.desk.hosts = slices.DeleteFunc(s.desk.hosts, func(n *Node) bool {
		calendar := n.calendar()
		if n.hasBooked = len(n.Host.Booked()) > 0; len(calendar) == 0 {
			return !n.hasBooked
		}
		first := calendar[0]
		if n.claims = append(n.claims, claim{start: first.At, end: first.At}); !n.listed {
			n.listed, s.claimed = true, append(s.claimed, n)
		}
		if n.offer.Standing == Asleep && n.offer.Barred == "" {
			s.wakeForBooking(n, first)
		}
		closing := n.offer.Closes != 0 && n.offer.Closes < calendar[len(calendar)-1].At
		if n.offer.Barred == "" && !closing {
			n.inspectAt = 0
			return !n.hasBooked
		}
		if s.now >= n.inspectAt {
			n.inspectAt, inspect = s.now.Add(inspectEvery), true
		}
		s.plan.Again = min(s.plan.Again, n.inspectAt)
		return !n.hasBooked
	})
	if inspect {
		s.moveBroken()
	}
}

func (s *Scheduler) wakeForBooking(n *Node, first state.Step) {
	if at := wakeTime(n, first.At); at > s.now {
		s.plan.Again = min(s.plan.Again, at)
		return
	}
	at := slices.IndexFunc(s.desk.booked, func(e *entry) bool { return slices.Contains(e.slot.Hosts(), n.Host.Name) })
	if s.ledger.beginTrial(); at >= 0 && s.ledger.afford(n, first.Held.CPU, 1) > 0 {
		s.ledger.spend(n, first.Held.CPU)
		s.wakeFor(s.desk.booked[at], n, first.At)
	}
}

// moveBroken finds other slots for the bookings to come whose hosts cannot take them. One for which there is none stays,
// since its host may yet recover.
func (s *Scheduler) moveBroken() {
	tried := 0
	for _, e := range s.desk.booked {
		if e.due() <= s.now {
			continue
		}
		if cause := s.broken(e); cause != "" {
			if slot := s.replacement(e); slot != nil {
				s.rebook(e, slot, cause)
			}
			if tried++; tried == mostBookings {
				return
			}
		}
	}
}
