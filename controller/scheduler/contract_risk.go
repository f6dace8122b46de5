package scheduler

import (
	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/protocol"
)

// restsOnPrediction reports whether what a choice saves depends on a predicted duration. Another size or a better
// tariff saves however long the job takes.
func (d *draft) restsOnPrediction(c *contracts.Choice) bool {
	return d.Declared == 0 && c.Request == 0 && d.goal != protocol.LeastCost && d.goal != protocol.LeastCarbon &&
		d.job.Spec.Flexibility.Contract != protocol.ContractNow
}

// gainTooUncertain reports whether a delay gains less than a wrong prediction is likely to lose.
func (dr *drafter) gainTooUncertain(d *draft, c, soonest *contracts.Choice) bool {
	return d.restsOnPrediction(c) && dr.board.Gain(&d.requests[0], &soonest.Placement, &c.Placement) < minPredictedGain
}

// tooRisky says why the queue, which decides only when room is free, is likely to do better than any booking, or
// returns "".
func (dr *drafter) tooRisky(d *draft, c *contracts.Choice) string {
	const cause = "without a declared duration, a delay is unlikely to save energy "
	switch {
	case !d.restsOnPrediction(c):
		return ""
	case dr.backlog.blocked || dr.backlog.mean > crowdedBacklog:
		return cause + "where jobs wait for room"
	case len(c.Seats) > 1 && d.job.Spec.Gang:
		return cause + "for a gang on several hosts"
	}
	return ""
}
