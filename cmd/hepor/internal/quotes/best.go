package quotes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/protocol"
)

// bootSlack is how much later than the soonest of several clusters another may start, and still count as now.
const bootSlack = 5 * time.Minute

// bestOffers returns the best contract of each kind among the clusters' quotes, with savings against the one for now.
func bestOffers(cmd *cobra.Command, quotes []offers) offers {
	best := quotes[0]
	if len(quotes) == 1 {
		return best
	}
	best.Contracts, best.Notes = nil, nil
	var all []offer
	for _, quote := range quotes {
		ours, theirs := quotes[0].Contracts[0], quote.Contracts[0]
		if best.Minimise == protocol.LeastCost && theirs.Currency != ours.Currency {
			cause := fmt.Sprintf("its prices are in %q, and those of %s in %q", theirs.Currency, ours.Cluster, ours.Currency)
			best.Skipped = append(best.Skipped, skip(cmd, theirs.Cluster, cause))
			continue
		}
		all = append(all, quote.Contracts...)
	}
	kinds := []protocol.ContractKind{protocol.ContractNow, protocol.ContractDelayed, protocol.ContractResized}
	for _, kind := range kinds {
		if same := slices.DeleteFunc(slices.Clone(all), func(o offer) bool { return o.Kind != kind }); len(same) > 0 {
			best.Contracts = append(best.Contracts, bestOfKind(same, best.Minimise))
		}
	}
	for _, quote := range quotes {
		cluster := quote.Contracts[0].Cluster
		if slices.ContainsFunc(best.Contracts, func(o offer) bool { return o.Cluster == cluster }) {
			for _, note := range quote.Notes {
				best.Notes = append(best.Notes, cluster+": "+note)
			}
			best.Expires = slices.MinFunc([]time.Time{best.Expires, quote.Expires}, time.Time.Compare)
		}
	}
	now, promises := best.Contracts[0], make([]*protocol.Contract, len(best.Contracts))
	for i := range best.Contracts {
		o := &best.Contracts[i]
		o.Best, o.Saving, promises[i] = false, contracts.Saving(&o.Contract, &now.Contract), &o.Contract
		if o.Currency != now.Currency {
			o.Saving.Cost = 0
		}
	}
	contracts.MarkBest(promises, best.Minimise)
	return best
}

// bestOfKind picks one of several clusters' contracts of the same kind. It prefers those that are not late. Among
// contracts for now it keeps those within bootSlack of the soonest. It then takes the best for the goal, or for Balance
// the one that contracts.Narrow chooses.
func bestOfKind(same []offer, goal protocol.Goal) offer {
	if slices.ContainsFunc(same, func(o offer) bool { return !o.Late }) {
		same = slices.DeleteFunc(same, func(o offer) bool { return o.Late })
	}
	soonest := slices.MinFunc(same, func(a, b offer) int { return a.Start.Compare(b.Start) }).Start
	if same[0].Kind == protocol.ContractNow {
		same = slices.DeleteFunc(same, func(o offer) bool { return o.Start.Sub(soonest) > bootSlack })
	} else if goal == protocol.Balance {
		points := make([]contracts.Point, len(same))
		for i, o := range same {
			points[i] = contracts.Point{Delay: o.Start.Sub(soonest), Energy: o.Energy}
		}
		return same[contracts.Narrow(points)]
	}
	return slices.MinFunc(same, func(a, b offer) int {
		saving := contracts.Saving(&a.Contract, &b.Contract)
		return cmp.Or(cmp.Compare(0, saving.Of(goal)), a.Start.Compare(b.Start))
	})
}
