package sizing

import (
	"math"

	"github.com/heporcloud/hepor/protocol"
)

// risk is what has been learnt of running short.
type risk struct {
	Tallies map[int]tally `json:"tallies,omitempty"`
	// Price is a logarithm, in which a step is shortOneIn.
	Price int64 `json:"price,omitempty"`
	// Stakes is the sum over Jobs.
	Stakes int64 `json:"stakes,omitempty"`
	Jobs   int64 `json:"jobs,omitempty"`
}

// tally counts the jobs with one kind of evidence, and for each margin those that it would have left short.
type tally struct {
	Jobs  int32               `json:"jobs"`
	Short [len(margins)]int32 `json:"short"`
}

// kindOfEvidence numbers the combinations of how similar the runs are, how many, how scattered, and how far their peak
// is below the request.
func kindOfEvidence(matchLevel int, advice Advice, lowest, asked protocol.Bytes) int {
	kind := matchLevel
	for _, grade := range [...]int{
		thresholdsReached(int64(advice.Runs), 2, 4, recentRuns), thresholdsReached(int64(100*lowest/advice.Peak), 50, 95),
		thresholdsReached(int64(asked/advice.Peak), 2, 5),
	} {
		kind = 4*kind + grade
	}
	return kind
}

func thresholdsReached(value int64, marks ...int64) (count int) {
	for _, mark := range marks {
		if value >= mark {
			count++
		}
	}
	return count
}

// priorRisk is the chance of running short that is assumed before any count. A run exceeds n similar ones once in n+1
// times, and a sixth of those are taken to exceed them by far, with a tail that falls as the margin rises.
func priorRisk(runs int, margin protocol.Bytes) float64 {
	return 100 / float64(margin) / float64(6*(runs+1))
}

// cheapest returns the reservation with the least expected cost. Costs are in stakes of this job.
func (r *risk) cheapest(advice Advice, asked protocol.Bytes, stake int64) protocol.Bytes {
	price := startPrice * math.Exp2(float64(r.Price)/(stepsToDouble*shortOneIn))
	penalty := rerunCost + price*float64(r.Stakes)/float64(max(r.Jobs, 1))/float64(stake)
	counted, best, least := r.Tallies[advice.Evidence], asked, 1.0
	for i, margin := range margins {
		size := advice.Peak * margin / 100
		chance := (float64(counted.Short[i]) + priorJobs*priorRisk(advice.Runs, margin)) / float64(counted.Jobs+priorJobs)
		if cost := float64(size)/float64(asked) + chance*penalty; cost < least {
			best, least = size, cost
		}
	}
	return best
}

// add counts a job, and moves the price. One that used more than it asked for was not left short by any advice.
func (r *risk) add(given Advice, asked, used protocol.Bytes, stake int64) {
	r.Stakes, r.Jobs = r.Stakes+stake, r.Jobs+1
	if r.Jobs >= halveAfterJobs {
		r.Stakes, r.Jobs = r.Stakes/2, r.Jobs/2
	}
	r.Price--
	if given.Runs > 0 && used > given.Memory && used <= asked {
		r.Price += shortOneIn
	}
	r.Price = min(max(r.Price, lowestPrice), highestPrice)
	if given.Runs == 0 {
		return
	}
	counted := r.Tallies[given.Evidence]
	counted.Jobs++
	for i, margin := range margins {
		if used > given.Peak*margin/100 && used <= asked {
			counted.Short[i]++
		}
		if counted.Jobs >= halveAfterJobs {
			counted.Short[i] = (counted.Short[i] + 1) / 2
		}
	}
	if counted.Jobs >= halveAfterJobs {
		counted.Jobs /= 2
	}
	if r.Tallies == nil {
		r.Tallies = map[int]tally{}
	}
	r.Tallies[given.Evidence] = counted
}
