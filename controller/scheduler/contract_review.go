package scheduler

import (
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// movable reports whether a booked job may be moved to save more. A contract that a person chose is kept as it is.
func movable(job *state.Job) bool {
	return job.Contract.Promise.ID == "" && job.Spec.Flexibility.Contract != protocol.ContractNow
}

func (b *booker) reviewable(j *queuedJob) bool {
	return movable(j.job) && j.due() > b.round.Now && !b.rebooked(j) && b.round.Now >= j.reviewAfter
}

// review looks for cheaper slots for a few bookings, in rotation. Their slots were chosen on predictions, and without
// knowing of the jobs that have come since.
func (b *booker) review() {
	booked := b.bookings.booked
	if len(booked) == 0 {
		return
	}
	if b.round.Now >= b.reviewAt {
		b.reviewAt = b.round.Now.Add(reviewEvery)
		for scanned, left := 0, maxReviewed; scanned < min(len(booked), maxScanned) && left > 0; scanned++ {
			b.reviewed = (b.reviewed + 1) % len(booked)
			if j := booked[b.reviewed]; b.reviewable(j) && j.slot.End.Sub(j.slot.Start) >= minReviewedLength {
				b.improve(j)
				left--
			}
		}
	}
	b.round.againAt(b.reviewAt)
}

// avoidBoot tries to move the bookings for which a host is about to be woken, and reports whether all have gone.
func (b *booker) avoidBoot(n *Node, start state.Time) bool {
	tried := 0
	for _, j := range b.bookings.booked {
		if j.due() > start {
			break
		}
		if b.rebooked(j) || !j.bookedOn(n) {
			continue
		}
		tried++
		if tried > maxReviewed || !b.reviewable(j) || !b.improve(j) {
			return false
		}
	}
	return tried > 0
}

// improve moves a booking if that saves enough, and reports whether it did. It never moves it later.
func (b *booker) improve(j *queuedJob) bool {
	j.reviewAfter = b.round.Now.Add(reviewCooldown)
	b.fleet.ReleaseTentatively(j.slot)
	d := b.drafter.draft(j, eligibleSince(b.state, j.job))
	r := &d.requests[0]
	r.Latest = j.slot.Start
	b.board.load(d, nil)
	present, hosts := contracts.Placement{Start: r.Latest}, b.board.Hosts
	for _, seat := range j.slot.Seats {
		if at := slices.IndexFunc(hosts, func(h contracts.Host) bool { return h.Name == seat.Host }); at >= 0 {
			present.Seats = append(present.Seats, contracts.Seat{Host: &hosts[at], Tasks: seat.Tasks})
		}
	}
	better := b.board.Cheapest(r)
	gains := better.Exists() && len(present.Seats) == len(j.slot.Seats) &&
		b.board.Gain(r, &present, &better) > minGain && b.couldStart(j, &better)
	b.fleet.ReserveTentatively(j.slot)
	if gains {
		b.rebook(j, d.booking(&better), "")
	}
	return gains
}

// late reports whether a booking was offered too late, or misses its deadline now that the clock has been set.
func (b *booker) late(j *queuedJob) bool {
	deadline := j.job.Spec.Flexibility.Deadline
	return j.job.Contract.Promise.Late || !deadline.IsZero() && j.slot.End > b.board.timeOf(deadline).Add(reviewEvery)
}

// advanceLate looks for earlier slots for late bookings, whenever a review is due. Such a start was only the soonest
// there was, and what stood in its way may have ended sooner than predicted.
func (b *booker) advanceLate() {
	if b.round.Now < b.reviewAt {
		return
	}
	left := maxReviewed
	for _, j := range b.bookings.booked {
		if !b.late(j) || j.due() <= b.round.Now.Add(reviewEvery) || b.rebooked(j) {
			continue
		}
		b.advance(j)
		left--
		if left == 0 {
			return
		}
	}
}

// advance gives a booked job an earlier slot if there is one.
func (b *booker) advance(j *queuedJob) {
	defer j.attribute()
	b.fleet.ReleaseTentatively(j.slot)
	d := b.drafter.draft(j, eligibleSince(b.state, j.job))
	r := &d.requests[0]
	r.Latest, r.EndBy = j.slot.Start.Add(-reviewEvery), state.Never
	b.board.load(d, nil)
	sooner := b.board.Soonest(r)
	usable := sooner.Exists() && b.couldStart(j, &sooner)
	b.fleet.ReserveTentatively(j.slot)
	if usable {
		b.rebook(j, d.booking(&sooner), "room has come free sooner")
	}
}
