package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Honour completes the acceptance of an offer, or says why it is stale. An offer whose start has passed, or for whose
// hosts there is no longer time to boot, begins as much later.
func (s *Scheduler) Honour(c *state.Accept, now state.Time) *protocol.Error {
	quote, err := c.Offered(s.state, now)
	if err != nil || quote.Job != 0 {
		return err
	}
	c.Terms, c.Submit = quote.Offers[c.Offer], state.Submit{Submission: quote.Submission}
	c.Terms.Resize(&c.Submit.Spec)
	e, slot := s.applicant(&c.Submit.Submission, now), *c.Terms.Slot
	var slip time.Duration
	for _, seat := range slot.Seats {
		n := s.byName[seat.Host]
		if n == nil {
			return protocol.Conflict.Errorf("%s has been removed", seat.Host)
		}
		slip = max(slip, n.from.Sub(slot.Start))
	}
	slot.Start, slot.End = slot.Start.Add(slip), slot.End.Add(slip)
	promise := &c.Terms.Promise
	promise.Start, promise.End, promise.Best = s.clock().WallAt(slot.Start), s.clock().WallAt(slot.End), false
	if promise.Kind == protocol.ContractNow {
		c.Terms.StartBy = max(c.Terms.StartBy, slot.Start)
	} else if slot.Start > c.Terms.StartBy {
		return protocol.Conflict.Errorf("it could no longer start within its window")
	}
	for _, seat := range slot.Seats {
		if cause := s.taken(e, seat, &slot); cause != "" {
			return protocol.Conflict.Errorf("%s", cause)
		}
	}
	c.Terms.Slot = &slot
	s.pencil(&slot, state.Calendar.Plus)
	return nil
}

// taken says why a seat that was offered can no longer be had, or returns "".
func (s *Scheduler) taken(e *entry, seat state.Seat, slot *state.Booking) string {
	n := s.byName[seat.Host]
	if cause := s.unfit(e, n, slot); cause != "" {
		return cause
	}
	// Predicted ends drift a little while the owner thinks, and that alone must not void the offer.
	drift := min(state.QuoteLife, slot.Start.Sub(s.now)/10)
	room := n.Host.Facts.Capacity.Minus(n.offer.Foreign)
	host := contracts.Host{Booked: n.calendar(), Spans: n.replicaSpans(nil)}
	for _, stay := range n.stays {
		host.Spans = append(host.Spans, contracts.Span{End: stay.end.Add(-drift), Held: stay.held})
	}
	if e.job.Spec.Exclusive {
		room = seat.Held
	}
	if slices.ContainsFunc(s.desk.board.Uses(&host, slot.Start, slot.End), func(used protocol.Resources) bool {
		return room.Minus(used).Holds(seat.Held) == 0
	}) {
		return fmt.Sprintf("its room on %s has been taken by another job", seat.Host)
	}
	return ""
}
