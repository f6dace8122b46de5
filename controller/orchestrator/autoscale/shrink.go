package autoscale

import (
	"cmp"
	"fmt"
	"slices"
)

// shrink removes the replicas that the others can do without for the whole window.
func (p *plan) shrink(d *Decision) {
	kept, gone := p.prune(p.set)
	if len(gone) == 0 {
		return
	}
	reason := fmt.Sprintf("%s, so a capacity of %v is enough, and the other replicas have %v",
		p.describe(), p.Keep, capacity(kept))
	if saving := p.draw(p.set) - p.draw(kept); saving > negligible {
		reason += fmt.Sprintf("; that saves about %v", saving)
	}
	for _, replica := range gone {
		d.Remove = append(d.Remove, Removal{replica, reason})
	}
	p.set = kept
}

// dropStalled removes the replicas that are overdue to serve, once the others are enough.
func (p *plan) dropStalled(d *Decision) {
	serving := p.serving()
	if !p.Stalled || !covers(capacity(serving), p.Keep) {
		return
	}
	for _, replica := range p.set {
		if replica.Delay > 0 && len(p.set)-len(d.Remove) > p.Min {
			d.Remove = append(d.Remove, Removal{replica, fmt.Sprintf("it is long overdue, a capacity of %v is enough, and "+
				"the replicas that serve have %v", p.Keep, capacity(serving))})
		}
	}
}

// prune removes the replicas that a set does not need, the least efficient first. Which that is depends on the load: a
// large host is the best when full and the worst when nearly idle. So it tries both orders, and returns the set that
// draws less.
func (p *plan) prune(set []Replica) (kept, gone []Replica) {
	spare := capacity(set) - p.Keep*(1-1e-9)
	if len(set) <= p.Min || !slices.ContainsFunc(set, func(r Replica) bool { return r.Host.Capacity <= spare }) {
		return set, nil
	}
	counts := countByHost(set)
	kept, gone = p.pruneBy(set, func(h *Host) float64 {
		return float64(h.Capacity) * float64(counts[h]) / max(float64(h.watts(counts[h], p.Target)), 1e-3)
	})
	if !slices.ContainsFunc(set, func(r Replica) bool { return r.Host.Kind != set[0].Host.Kind }) {
		return kept, gone
	}
	otherKept, otherGone := p.pruneBy(set, func(h *Host) float64 { return -float64(h.watts(counts[h], 0)) })
	if p.draw(otherKept) < p.draw(kept) {
		return otherKept, otherGone
	}
	return kept, gone
}

// pruneBy removes from the lowest score on. Among equals the hotter goes first, and then the newer.
func (p *plan) pruneBy(set []Replica, score func(*Host) float64) (kept, gone []Replica) {
	kept = slices.Clone(set)
	slices.Reverse(kept)
	slices.SortStableFunc(kept, func(a, b Replica) int {
		return cmp.Or(cmp.Compare(score(a.Host), score(b.Host)), cmp.Compare(b.Host.Heat, a.Host.Heat))
	})
	have, watts := capacity(kept), p.draw(kept)
	for i := 0; i < len(kept) && len(kept) > p.Min; i++ {
		replica := kept[i]
		if !covers(have-replica.Host.Capacity, p.Keep) {
			continue
		}
		rest := slices.Delete(slices.Clone(kept), i, i+1)
		// An efficient host can save more, by taking load off inefficient ones, than it draws when idle.
		if after := p.draw(rest); after <= watts+negligible {
			kept, gone, have, watts = rest, append(gone, replica), have-replica.Host.Capacity, after
			i--
		}
	}
	return kept, gone
}
