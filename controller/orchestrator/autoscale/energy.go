package autoscale

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// watts returns what some replicas add to a host's draw when each uses this share of its capacity.
func (h *Host) watts(replicas int, use float64) protocol.Watts {
	curve := h.Model.Watts
	watts := curve.At(h.Other+float64(replicas)*use*h.Share) - curve.At(h.Other)
	if !h.Needed {
		watts += curve.Idle() - h.Model.OffWatts
	}
	return watts
}

// overhead returns what a boot or a shutdown draws beyond being off for as long.
func (h *Host) overhead(t protocol.Transition) protocol.Joules {
	return max(t.Energy()-h.Model.OffWatts.Over(t.Time.Std()), 0)
}

// efficiency is the load that a host carries per watt when it provides as much of the wanted capacity as it can, with
// its replicas at their target. A small host scores best when little is wanted, and otherwise the most efficient one.
func (p *plan) efficiency(h *Host, wanted Load) float64 {
	useful := min(h.Capacity*Load(max(h.Slots-p.taken[h], 1)), max(wanted, h.Capacity/1000))
	return float64(useful) * p.Target / max(float64(h.watts(1, p.Target*float64(useful/h.Capacity))), 1e-3)
}

// score is the efficiency of a new replica, less what its boot and its host's heat cost over the window.
func (p *plan) score(h *Host, wanted Load) float64 {
	joined := *h
	joined.Needed = h.Needed || p.taken[h] > 0 || p.hasReplica(h)
	useful := min(h.Capacity*Load(h.Slots-p.taken[h]), max(wanted, 1e-9))
	watts := float64(joined.watts(1, p.Target*float64(useful/h.Capacity)))
	if h.Asleep && p.taken[h] == 0 {
		watts += float64(h.overhead(h.Model.Boot)) / max(p.window(), time.Minute).Seconds()
	}
	excess := max(float64(h.Heat)-usualHeat, 0) / (1 - usualHeat)
	return float64(useful) / (max(watts, 1e-3) * (1 + excess*excess/2))
}

// hasReplica reports whether a host has a replica of the round.
func (p *plan) hasReplica(h *Host) bool {
	if p.hosting == nil {
		p.hosting = make(map[*Host]bool, len(p.Replicas))
		for _, replica := range p.Replicas {
			p.hosting[replica.Host] = true
		}
	}
	return p.hosting[h]
}

// draw returns the watts of some replicas that share the expected load in proportion to their capacities.
func (p *plan) draw(set []Replica) (total protocol.Watts) {
	if len(set) == 0 {
		return 0
	}
	use := min(float64(p.Mean/capacity(set)), 1)
	counts := countByHost(set)
	for _, replica := range set { // in the order of the set, so that the rounding is always the same
		total += replica.Host.watts(counts[replica.Host], use) / protocol.Watts(counts[replica.Host])
	}
	return total
}

func countByHost(set []Replica) map[*Host]int {
	counts := make(map[*Host]int, len(set))
	for _, replica := range set {
		counts[replica.Host]++
	}
	return counts
}

// switchingEnergy returns the energy of the boots and shutdowns that lead from one set to another.
func switchingEnergy(from, to []Replica) (total protocol.Joules) {
	before, after := countByHost(from), countByHost(to)
	for _, replica := range to {
		if h := replica.Host; before[h] == 0 && h.Asleep {
			total += h.overhead(h.Model.Boot) / protocol.Joules(after[h])
		}
	}
	for _, replica := range from {
		if h := replica.Host; after[h] == 0 && !h.Needed {
			total += h.overhead(h.Model.Shutdown) / protocol.Joules(before[h])
		}
	}
	return total
}
