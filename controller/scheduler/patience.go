package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// A job may wait for cheaper hosts for shortPatience, and for as long again as it will run, but no more than
// backlogPatience times the backlog.
const (
	shortPatience   = 9 * time.Minute
	backlogPatience = 15
)

// How long the head of the queue waits before others must be surer to pass it, and before none may pass it while a watt
// budget holds it back.
const (
	cautiousAfter = time.Hour
	starvingAfter = 10 * time.Minute
)

// patience returns the latest start that a job may choose in order to save energy. A job of which nothing is known
// has no patience: it starts at once if it can.
func (s *Scheduler) patience(e *entry) state.Time {
	if e.prediction.Runs == 0 {
		return s.now
	}
	return e.since.Add(shortPatience + min(e.mean, backlogPatience*s.backlog.mean))
}

// span returns the time for which room must be free for a job. Once the head of the queue has waited long, a job may
// pass it only if it is all but certain to be gone in time. The same goes for passing a booking.
func (s *Scheduler) span(e *entry) time.Duration {
	if s.caution > cautiousAfter || len(s.desk.booked) > 0 {
		return e.longSpan
	}
	return e.span
}

// starving reports whether a job that the watt budget holds back has waited so long that no other may pass it
// within that budget.
func (s *Scheduler) starving(e *entry) bool {
	return s.now.Sub(e.since) > starvingAfter && s.ledger.couldEverAfford(e, s.search.nodes)
}
