package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// bookAsking gives each flexible job that has become free to start the contract that serves its goal best. It goes
// after the queue, so that the room that waiting jobs have claimed stays theirs.
func (s *Scheduler) bookAsking() {
	for _, e := range s.desk.asking {
		if len(s.plan.Bookings) >= s.maxBookings() {
			s.stale = true
			return
		}
		book := &state.Book{Job: e.job.ID}
		if book.Terms, book.Cause = s.best(e); book.Terms.Slot != nil {
			s.keepFor(book.Terms.Slot)
		}
		s.plan.Bookings = append(s.plan.Bookings, book)
	}
}

func (s *Scheduler) best(e *entry) (terms state.Terms, cause string) {
	defer e.attribute()
	d := s.draft(e, s.opened(e))
	wish := e.job.Spec.Flexibility
	if wish.Contract != protocol.ContractNow && wish.Contract != protocol.ContractDelayed {
		s.addSizes(d)
	}
	s.setBoard(d, nil)
	now := s.soonest(d)
	if !now.Exists() {
		return terms, "no host that suits it can be had"
	}
	choice, first := contracts.Choice{}, 0
	if wish.Contract == protocol.ContractResized && len(d.requests) > 1 {
		first = 1
	}
	if wish.Contract != protocol.ContractNow {
		choice = s.desk.board.Choose(d.requests[first:], d.goal, s.desk.board.Energy(&now.Placement, nil))
		choice.Request += first
	}
	if !choice.Exists() || choice.Request == 0 && choice.Start == now.Start || s.slight(d, &choice, &now) ||
		s.needless(d, &choice, &now) {
		choice = now
	}
	if cause := cmp.Or(d.missed(&choice), s.doubtful(d, &choice)); cause != "" {
		return terms, cause
	}
	return s.terms(d, &choice, &now), ""
}

// needless reports whether a choice waits behind the queue for no gain over a backfilled start.
func (s *Scheduler) needless(d *draft, c, now *contracts.Choice) bool {
	r := &d.requests[0]
	return c.Request == 0 && now.Start < r.Earliest && s.desk.board.Gain(r, &now.Placement, &c.Placement) < minGain
}

// soonest returns the paper's first contract, against which the others are measured. It ignores the window.
func (s *Scheduler) soonest(d *draft) contracts.Choice {
	if p := s.backfilled(d); p.Exists() {
		return contracts.Choice{Placement: p}
	}
	r := d.requests[0]
	r.Latest, r.EndBy = s.now.Add(protocol.MaxWindow.Std()), state.Never
	return contracts.Choice{Placement: s.desk.board.Soonest(&r)}
}

// backfilled returns a start ahead of the jobs that wait for room, if there is one that takes nothing from them: at
// once or after a boot, in room that is free now and that they have not claimed for as long as the job may take.
func (s *Scheduler) backfilled(d *draft) contracts.Placement {
	r, b := d.requests[0], &s.desk.board
	if r.Earliest <= s.now {
		return contracts.Placement{}
	}
	doubt := max(float64(d.e.longSpan)/float64(d.takes), 1)
	r.Earliest, r.Latest, r.EndBy, r.Duration = s.now, s.now, state.Never, scale(r.Duration, doubt)
	for i := range b.Hosts {
		r.Latest = max(r.Latest, b.Hosts[i].From)
	}
	p := b.Soonest(&r)
	if !p.Exists() || slices.ContainsFunc(p.Seats, func(seat contracts.Seat) bool {
		n := s.byName[seat.Host.Name]
		return d.e.slots(n.free, n) < seat.Tasks
	}) {
		return contracts.Placement{}
	}
	p.End = p.Start.Add(max(scale(p.End.Sub(p.Start), 1/doubt), time.Millisecond))
	return p
}

// Quote returns the contracts that a job could have, with notes for its owner. It books nothing. The job must be
// flexible and name its goal.
func (s *Scheduler) Quote(job *state.Submission, now state.Moment) (state.Quote, *protocol.Error) {
	quote, board := state.Quote{Submission: *job}, &s.desk.board
	if err := s.state.Admits(job.Owner, &job.Spec); err != nil {
		return quote, err
	}
	s.skew = now.Wall().Sub(s.state.Clock.WallAt(now.Time))
	defer func() { s.skew = 0 }()
	d := s.draft(s.applicant(job, now.Time), now.Time)
	source := s.addSizes(d)
	s.setBoard(d, nil)
	first := s.soonest(d)
	if !first.Exists() {
		return quote, protocol.Conflict.Errorf("no contract can be offered: %s",
			cmp.Or(s.impossible(d.e).Waiting, "the hosts that suit the job are taken for the next two weeks"))
	}
	quote.Offers, quote.Notes = []state.Terms{s.terms(d, &first, &first)}, []string{d.e.basis()}
	if cause := d.missed(&first); cause != "" {
		quote.Notes = append(quote.Notes, "at its own size "+cause)
	}
	limit := board.Energy(&first.Placement, nil)
	if delayed := s.delayed(d, &first, limit); delayed.Exists() {
		quote.Offers = append(quote.Offers, s.terms(d, &delayed, &first))
	} else {
		quote.Notes = append(quote.Notes, "no later start has room in time")
	}
	resized := board.Choose(d.requests[1:], d.goal, limit)
	if !resized.Exists() {
		resized = board.Choose(d.requests[1:], d.goal, protocol.Joules(math.Inf(1)))
	}
	switch resized.Request++; {
	case resized.Exists():
		quote.Offers = append(quote.Offers, s.terms(d, &resized, &first))
		quote.Notes = append(quote.Notes, "its duration at another size comes from "+source)
	case len(d.requests) > 1:
		quote.Notes = append(quote.Notes, "no other size has room in time")
	default:
		quote.Notes = append(quote.Notes, "no other size is offered, since its duration is known at none that fits; "+
			"give durations or serial, or run it once at another size")
	}
	promises := make([]*protocol.Contract, len(quote.Offers))
	for i := range quote.Offers {
		promises[i] = &quote.Offers[i].Promise
	}
	contracts.MarkBest(promises, d.goal)
	return quote, nil
}

// delayed returns the best later start at the job's own size. Where none gains anything it takes the last, which has
// the best chance of company.
func (s *Scheduler) delayed(d *draft, now *contracts.Choice, limit protocol.Joules) contracts.Choice {
	choice := s.desk.board.Choose(d.requests[:1], d.goal, limit)
	if choice.Exists() && choice.Start > now.Start {
		return choice
	}
	r := d.requests[0]
	last := min(r.Latest, r.EndBy.Add(-now.End.Sub(now.Start)))
	for _, r.Earliest = range [...]state.Time{last, now.Start.Add(last.Sub(now.Start) / 2)} {
		if p := s.desk.board.Cheapest(&r); p.Exists() && p.Start > now.Start {
			return contracts.Choice{Placement: p}
		}
	}
	return contracts.Choice{}
}

// applicant returns an entry for a job that has not been submitted. It brings the board up to date, which between
// rounds it may not be.
func (s *Scheduler) applicant(job *state.Submission, now state.Time) *entry {
	s.now = now
	for _, n := range s.nodes {
		if n.visited == s.round && len(n.stays) > 0 && n.stays[len(n.stays)-1].run == nil {
			n.stale = true // the last round's placements are in the state by now, or soon will be
		}
		s.setNode(n)
	}
	e := &entry{job: &state.Job{Submission: *job, Submitted: s.clock(), Waiting: job.Spec.Tasks}}
	e.each = job.Spec.Footprint()
	s.predict(e)
	return e
}

// basis says what a job's duration rests on.
func (e *entry) basis() string {
	switch {
	case e.declared > 0:
		return "its duration is as it declares"
	case e.prediction.Runs > 0:
		return fmt.Sprintf("its duration is predicted from earlier runs, of which there are %d", e.prediction.Runs)
	case e.job.Features().Requested > 0:
		return "its duration is taken from its estimate or time limit"
	default:
		return "its duration is a guess; give duration or estimate"
	}
}
