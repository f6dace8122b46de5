package scheduler

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// crowdedBacklog is the backlog above which a queue is likely to form before a booking starts. The booking would
	// then keep a frugal host from wider jobs.
	crowdedBacklog = time.Minute
	// minGuessedGain is the share of its cost that a delay must seem to save, if that rests on a prediction.
	minGuessedGain = 0.1
)

// guessed reports whether what a choice saves rests on a predicted duration. Another size or a better tariff saves
// however long the job takes.
func (d *draft) guessed(c *contracts.Choice) bool {
	return d.e.declared == 0 && c.Request == 0 && d.goal != protocol.LeastCost && d.goal != protocol.LeastCarbon &&
		d.e.job.Spec.Flexibility.Contract != protocol.ContractNow
}

// slight reports whether a delay gains less than a wrong prediction is likely to lose.
func (s *Scheduler) slight(d *draft, c, now *contracts.Choice) bool {
	return d.guessed(c) && s.desk.board.Gain(&d.requests[0], &now.Placement, &c.Placement) < minGuessedGain
}

// doubtful says why the queue, which decides only when room is free, is likely to do better than any booking, or
// returns "".
func (s *Scheduler) doubtful(d *draft, c *contracts.Choice) string {
	const cause = "without a declared duration, a delay is unlikely to save energy "
	switch {
	case !d.guessed(c):
		return ""
	case s.backlog.blocked || s.backlog.mean > crowdedBacklog:
		return cause + "where jobs wait for room"
	case len(c.Seats) > 1 && d.e.job.Spec.Gang:
		return cause + "for a gang on several hosts"
	}
	return ""
}
