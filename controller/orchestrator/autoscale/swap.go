package autoscale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxSwaps bounds a round, and maxKinds the kinds of hardware that it tries on either side of a swap.
	maxSwaps = 8
	maxKinds = 8
	// minSaving is the share of the energy of the replicas that go, that a swap must save. Less is within the error of
	// the power models.
	minSaving = 0.05
)

// trade is a swap that has been tried out.
type trade struct {
	in     []*Host
	kept   []Replica
	gone   []Replica
	saving protocol.Joules
	hosts  census
}

// swap looks, from the least efficient replica on, for hosts that would carry its load for less energy over the window,
// after their boots. It only adds them: once they serve, shrink finds the same replicas to be spare.
func (p *plan) swap(d *Decision) {
	if len(p.set) == 0 {
		return
	}
	live := len(p.set)
	for range maxSwaps {
		var chosen trade
		for _, out := range p.leastEfficient() {
			if chosen = p.bestTrade(out, max(p.Max-live, 1)); chosen.saving > 0 {
				break
			}
		}
		if chosen.saving <= 0 {
			return
		}
		reason := fmt.Sprintf("%s; moving from %s to %s saves about %v in %s, after boots and shutdowns; %v", p.words(),
			some(chosen.gone[0].Host, len(chosen.gone)), some(chosen.in[0], len(chosen.in)), chosen.saving,
			protocol.Duration(p.window()).About(), chosen.hosts)
		if live >= p.Max {
			d.Add = append(d.Add, Addition{Host: chosen.in[0], Replaces: &chosen.gone[0], Reason: reason})
			return
		}
		for _, h := range chosen.in {
			d.Add = append(d.Add, Addition{Host: h, Reason: reason})
			p.take(h)
		}
		p.set, live = chosen.kept, live+len(chosen.in)
	}
}

func some(first *Host, replicas int) string {
	if replicas == 1 {
		return string(first.Name)
	}
	return fmt.Sprintf("%s and %d more", first.Name, replicas-1)
}

// leastEfficient returns the index of one running replica for each kind of host, the least efficient first.
func (p *plan) leastEfficient() (indexes []int) {
	for i, replica := range p.set {
		same := func(other int) bool { return alike(p.set[other].Host, replica.Host) }
		if replica.Delay == 0 && !slices.ContainsFunc(indexes, same) {
			indexes = append(indexes, i)
		}
	}
	slices.SortStableFunc(indexes, func(a, b int) int {
		return cmp.Compare(p.present(p.set[a].Host), p.present(p.set[b].Host))
	})
	return indexes[:min(len(indexes), maxKinds)]
}

func alike(a, b *Host) bool { return a.Kind == b.Kind && a.Needed == b.Needed && a.Asleep == b.Asleep }

// present is the efficiency of a replica's host at the load that it is expected to get.
func (p *plan) present(h *Host) float64 {
	use, replicas := min(float64(p.Mean/capacity(p.set)), 1), count(p.set)[h]
	return use * float64(h.Capacity) * float64(replicas) / max(float64(h.watts(replicas, use)), 1e-3)
}

// bestTrade tries each kind of host in place of a replica, with at most so many new replicas.
func (p *plan) bestTrade(out, room int) (chosen trade) {
	old := p.set[out].Host
	// A candidate is judged at all the load that it could take, since a large host may replace several small ones.
	hosts, c := p.filter(filter{wanted: max(p.Mean/Load(p.Target), 1e-9), efficiency: p.present(old)})
	var tried []*Host
	for _, first := range hosts {
		if len(tried) == maxKinds || slices.ContainsFunc(tried, func(h *Host) bool { return alike(h, first) }) {
			continue
		}
		tried = append(tried, first)
		if t := p.tryTrade(old, first, hosts, room); t.saving > chosen.saving {
			chosen, chosen.hosts = t, c
		}
	}
	return chosen
}

// tryTrade brings in hosts like first until the service could do without a host, and sees what shrink would then do.
func (p *plan) tryTrade(old, first *Host, hosts []*Host, room int) (t trade) {
	rest := slices.DeleteFunc(slices.Clone(p.set), func(r Replica) bool { return r.Host == old })
	have, size, both := capacity(rest), len(rest), slices.Clone(p.set)
	enough := func() bool { return covers(have, p.Keep) && size >= p.Min }
	for _, h := range hosts {
		for n := p.taken[h]; n < h.Slots && h != old && alike(h, first) && !enough() && len(t.in) < room; n++ {
			t.in, both = append(t.in, h), append(both, Replica{Host: h, Delay: max(h.Delay, 1)})
			have, size = have+h.Capacity, size+1
		}
	}
	if len(t.in) == 0 || !enough() {
		return trade{}
	}
	t.kept, t.gone = p.prune(both)
	if len(t.gone) == 0 || slices.ContainsFunc(t.gone, func(r Replica) bool { return r.Delay > 0 }) {
		return trade{}
	}
	before := p.draw(p.set)
	t.saving = (before - p.draw(t.kept)).Over(p.window()) - switching(p.set, t.kept)
	share := protocol.Watts(len(t.gone)) / protocol.Watts(len(p.set))
	if t.saving < (minSaving * share * before).Over(p.window()) {
		return trade{}
	}
	return t
}
