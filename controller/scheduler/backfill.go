package scheduler

import "time"

// backfill decides how sure it must be that a job ends in time, before it may use room that another counts on later.
type backfill struct {
	bookings *bookings
	// headWaited is how long the head of the queue has waited, once a round has come to it.
	headWaited time.Duration
}

// span returns the time for which room must be free for a job, at state.ReferenceMHz. Once the head of the queue has
// waited long, a job may pass it only if it is almost certain to end in time. The same goes for passing a booking.
func (b *backfill) span(j *queuedJob) time.Duration {
	if b.headWaited > cautiousAfter || len(b.bookings.booked) > 0 {
		return j.LongSpan
	}
	return j.Span
}
