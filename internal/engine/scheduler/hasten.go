package scheduler

import "github.com/heporcloud/hepor/internal/engine/state"

// hastenLate brings bookings forward that begin after their window, whenever a review is due. Such a start was nobody's
// wish but the soonest there was, and what stood in its way may have ended sooner than predicted.
func (s *Scheduler) hastenLate() {
	if s.now < s.desk.reviewAt {
		return
	}
	left := mostReviewed
	for _, e := range s.desk.booked {
		if !e.job.Contract.Promise.Late || e.due() <= s.now.Add(reviewEvery) || e.changed == s.round {
			continue
		}
		s.pencil(e.slot, state.Calendar.Minus)
		d := s.draft(e, s.opened(e))
		r := &d.requests[0]
		r.Latest, r.EndBy = e.slot.Start.Add(-reviewEvery), state.Never
		s.setBoard(d, nil)
		sooner := s.desk.board.Soonest(r)
		usable := sooner.Exists() && s.affordable(e, &sooner)
		if s.pencil(e.slot, state.Calendar.Plus); usable {
			s.rebook(e, d.slot(&sooner), "room has come free sooner")
		}
		if left--; left == 0 {
			return
		}
	}
}
