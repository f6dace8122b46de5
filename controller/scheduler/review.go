package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	reviewEvery = 5 * time.Minute
	// maxReviewed is how many bookings one review weighs again.
	maxReviewed = 16
	// maxSeen is how many bookings it looks through for them.
	maxSeen = 10_000
	// minReviewed is the duration under which a booking is weighed again only if a host would be woken for it.
	minReviewed = 5 * time.Minute
	// minGain is the share of its cost that a booking must save to be moved.
	minGain = 0.03
)

// leftToHepor reports whether a booked job may be moved to save more. A contract that a person chose is kept to.
func (e *entry) leftToHepor() bool {
	return e.job.Contract.Promise.ID == "" && e.job.Spec.Flexibility.Contract != protocol.ContractNow
}

func (s *Scheduler) revisable(e *entry) bool {
	return e.leftToHepor() && e.due() > s.now && e.changed != s.round && s.now >= e.restUntil
}

// review weighs a few bookings again, in turn. What they were chosen for rests on predictions, and on knowing nothing
// of the jobs that have come since.
func (s *Scheduler) review() {
	d := &s.desk
	if len(d.booked) == 0 {
		return
	}
	if s.now >= d.reviewAt {
		d.reviewAt = s.now.Add(reviewEvery)
		for seen, left := 0, maxReviewed; seen < min(len(d.booked), maxSeen) && left > 0; seen++ {
			d.reviewed = (d.reviewed + 1) % len(d.booked)
			if e := d.booked[d.reviewed]; s.revisable(e) && e.slot.End.Sub(e.slot.Start) >= minReviewed {
				s.improve(e)
				left--
			}
		}
	}
	s.plan.Again = min(s.plan.Again, d.reviewAt)
}

// spareBoot tries to move the bookings for which a host is about to be woken, and reports whether all have gone.
func (s *Scheduler) spareBoot(n *Node, start state.Time) bool {
	tried := 0
	for _, e := range s.desk.booked {
		if e.due() > start {
			break
		}
		if e.changed == s.round || !e.seatedOn(n) {
			continue
		}
		if tried++; tried > maxReviewed || !s.revisable(e) || !s.improve(e) {
			return false
		}
	}
	return tried > 0
}

func (e *entry) seatedOn(n *Node) bool {
	return slices.ContainsFunc(e.slot.Seats, func(seat state.Seat) bool { return seat.Host == n.Host.Name })
}

// improve moves a booking if that saves enough, and reports whether it did. It never moves it later.
func (s *Scheduler) improve(e *entry) bool {
	e.restUntil = s.now.Add(time.Minute)
	s.pencil(e.slot, state.Calendar.Minus)
	d := s.draft(e, s.opened(e))
	r, b := &d.requests[0], &s.desk.board
	r.Latest = e.slot.Start
	s.setBoard(d, nil)
	present := contracts.Placement{Start: r.Latest}
	for _, seat := range e.slot.Seats {
		if at := slices.IndexFunc(b.Hosts, func(h contracts.Host) bool { return h.Name == seat.Host }); at >= 0 {
			present.Seats = append(present.Seats, contracts.Seat{Host: &b.Hosts[at], Tasks: seat.Tasks})
		}
	}
	better := b.Cheapest(r)
	gains := better.Exists() && len(present.Seats) == len(e.slot.Seats) && b.Gain(r, &present, &better) > minGain &&
		s.affordable(e, &better)
	s.pencil(e.slot, state.Calendar.Plus)
	if gains {
		s.rebook(e, d.slot(&better), "")
	}
	return gains
}

// late reports whether a booking was offered too late, or misses its deadline now that the clock has been set.
func (s *Scheduler) late(e *entry) bool {
	deadline := e.job.Spec.Flexibility.Deadline
	return e.job.Contract.Promise.Late || !deadline.IsZero() && e.slot.End > s.timeOf(deadline).Add(reviewEvery)
}

// hastenLate brings bookings forward that begin after their window, whenever a review is due. Such a start was nobody's
// wish but the soonest there was, and what stood in its way may have ended sooner than predicted.
func (s *Scheduler) hastenLate() {
	if s.now < s.desk.reviewAt {
		return
	}
	left := maxReviewed
	for _, e := range s.desk.booked {
		if !s.late(e) || e.due() <= s.now.Add(reviewEvery) || e.changed == s.round {
			continue
		}
		s.hasten(e)
		if left--; left == 0 {
			return
		}
	}
}

// hasten gives a booked job an earlier slot if there is one.
func (s *Scheduler) hasten(e *entry) {
	defer e.attribute()
	s.pencil(e.slot, state.Calendar.Minus)
	d := s.draft(e, s.opened(e))
	r := &d.requests[0]
	r.Latest, r.EndBy = e.slot.Start.Add(-reviewEvery), state.Never
	s.setBoard(d, nil)
	sooner := s.desk.board.Soonest(r)
	usable := sooner.Exists() && s.affordable(e, &sooner)
	s.pencil(e.slot, state.Calendar.Plus)
	if usable {
		s.rebook(e, d.slot(&sooner), "room has come free sooner")
	}
}
