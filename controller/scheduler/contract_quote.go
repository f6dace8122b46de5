package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// quote offers the soonest start, and where it can a later one and another size.
func (dr *drafter) quote(job *state.Submission, now state.Moment) (state.Quote, *protocol.Error) {
	quote, b := state.Quote{Submission: *job}, &dr.board
	if err := dr.state.Admits(job.Owner, &job.Spec); err != nil {
		return quote, err
	}
	b.skew = now.Wall().Sub(dr.state.Clock.WallAt(now.Time))
	defer func() { b.skew = 0 }()
	d := dr.draft(dr.unsubmitted(job, now.Time), now.Time)
	source := dr.addSizes(d)
	b.load(d, nil)
	soonest := dr.soonest(d)
	if !soonest.Exists() {
		return quote, protocol.Conflict.Errorf("no contract can be offered: %s", cmp.Or(
			missingHosts(dr.fleet, &d.needs).Waiting, "the hosts that suit the job are taken for the next two weeks"))
	}
	quote.Offers, quote.Notes = []state.Terms{dr.terms(d, &soonest, &soonest)}, []string{d.durationSource()}
	if cause := d.missed(&soonest); cause != "" {
		quote.Notes = append(quote.Notes, "at its own size "+cause)
	}
	limit := b.Energy(&soonest.Placement, nil)
	if delayed := dr.delayed(d, &soonest, limit); delayed.Exists() {
		quote.Offers = append(quote.Offers, dr.terms(d, &delayed, &soonest))
	} else {
		quote.Notes = append(quote.Notes, "no later start has room in time")
	}
	resized := b.Choose(d.requests[1:], d.goal, limit)
	if !resized.Exists() {
		resized = b.Choose(d.requests[1:], d.goal, protocol.Joules(math.Inf(1)))
	}
	resized.Request++
	switch {
	case resized.Exists():
		quote.Offers = append(quote.Offers, dr.terms(d, &resized, &soonest))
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

// unsubmitted returns a record for a job that is not in the state. It is called between rounds, and so first brings the
// time and all hosts up to date.
func (dr *drafter) unsubmitted(job *state.Submission, now state.Time) *queuedJob {
	dr.round.Now = now
	dr.fleet.RefreshAll()
	j := newQueuedJob(&state.Job{Submission: *job, Submitted: dr.board.moment(), Waiting: job.Spec.Tasks}, dr.estimator)
	j.updateRequirements()
	return j
}

// durationSource says what a job's duration rests on.
func (d *draft) durationSource() string {
	switch {
	case d.Declared > 0:
		return "its duration is as it declares"
	case d.Prediction.Runs > 0:
		return fmt.Sprintf("its duration is predicted from earlier runs, of which there are %d", d.Prediction.Runs)
	case d.job.Features().Requested > 0:
		return "its duration is taken from its estimate or time limit"
	default:
		return "its duration is a guess; give duration or estimate"
	}
}

// completeAccept is Scheduler.CompleteAccept. It leaves a repeated acceptance to Apply.
func (dr *drafter) completeAccept(c *state.Accept, now state.Time) *protocol.Error {
	quote, err := c.Offered(dr.state, now)
	if err != nil || quote.Job != 0 {
		return err
	}
	c.Terms, c.Submit = quote.Offers[c.Offer], state.Submit{Submission: quote.Submission}
	c.Terms.Resize(&c.Submit.Spec)
	j, slot := dr.unsubmitted(&c.Submit.Submission, now), *c.Terms.Slot
	var delay time.Duration
	for _, seat := range slot.Seats {
		n := dr.fleet.Node(seat.Host)
		if n == nil {
			return protocol.Conflict.Errorf("%s has been removed", seat.Host)
		}
		delay = max(delay, n.From.Sub(slot.Start))
	}
	slot.Start, slot.End = slot.Start.Add(delay), slot.End.Add(delay)
	promise, clock := &c.Terms.Promise, dr.board.moment()
	promise.Start, promise.End, promise.Best = clock.WallAt(slot.Start), clock.WallAt(slot.End), false
	if promise.Kind == protocol.ContractNow {
		c.Terms.StartBy = max(c.Terms.StartBy, slot.Start)
	} else if slot.Start > c.Terms.StartBy {
		return protocol.Conflict.Errorf("it could no longer start within its window")
	}
	for _, seat := range slot.Seats {
		if cause := dr.board.seatLost(j, seat, &slot); cause != "" {
			return protocol.Conflict.Errorf("%s", cause)
		}
	}
	c.Terms.Slot = &slot
	dr.fleet.ReserveTentatively(&slot)
	return nil
}
