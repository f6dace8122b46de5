package autoscale

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// swapOption is a swap that has been evaluated: the hosts that get new replicas, and which replicas then stay and go.
type swapOption struct {
	in     []*Host
	kept   []Replica
	gone   []Replica
	saving protocol.Joules
	hosts  filterCounts
}

// swap looks, from the least efficient replica on, for hosts that would carry its load for less energy over the window,
// after their boots. It only adds them: once they serve, shrink removes the replicas that they replace.
func (p *plan) swap(d *Decision) {
	if len(p.set) == 0 {
		return
	}
	live := len(p.set)
	for range maxSwaps {
		var chosen swapOption
		for _, out := range p.leastEfficient() {
			chosen = p.bestSwap(out, max(p.Max-live, 1))
			if chosen.saving > 0 {
				break
			}
		}
		if chosen.saving <= 0 {
			return
		}
		reason := fmt.Sprintf("%s; moving from %s to %s saves about %v in %s, after boots and shutdowns; %v", p.describe(),
			describeHosts(chosen.gone[0].Host, len(chosen.gone)), describeHosts(chosen.in[0], len(chosen.in)), chosen.saving,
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

func describeHosts(first *Host, replicas int) string {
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
		return cmp.Compare(p.presentEfficiency(p.set[a].Host), p.presentEfficiency(p.set[b].Host))
	})
	return indexes[:min(len(indexes), maxKinds)]
}

func alike(a, b *Host) bool { return a.Kind == b.Kind && a.Needed == b.Needed && a.Asleep == b.Asleep }

// presentEfficiency is the efficiency of a replica's host at the load that it is expected to get.
func (p *plan) presentEfficiency(h *Host) float64 {
	use, replicas := min(float64(p.Mean/capacity(p.set)), 1), countByHost(p.set)[h]
	return use * float64(h.Capacity) * float64(replicas) / max(float64(h.watts(replicas, use)), 1e-3)
}

// bestSwap tries each kind of host in place of the replica at index out, with at most room new replicas.
func (p *plan) bestSwap(out, room int) (chosen swapOption) {
	old := p.set[out].Host
	// A candidate is judged at all the load that it could take, since a large host may replace several small ones.
	hosts, c := p.filter(filter{wanted: max(p.Mean/Load(p.Target), 1e-9), efficiency: p.presentEfficiency(old)})
	var tried []*Host
	for _, first := range hosts {
		if len(tried) == maxKinds || slices.ContainsFunc(tried, func(h *Host) bool { return alike(h, first) }) {
			continue
		}
		tried = append(tried, first)
		if t := p.trySwap(old, first, hosts, room); t.saving > chosen.saving {
			chosen, chosen.hosts = t, c
		}
	}
	return chosen
}

// trySwap adds hosts like first until the service could do without old, and sees what shrink would then remove.
func (p *plan) trySwap(old, first *Host, hosts []*Host, room int) (t swapOption) {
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
		return swapOption{}
	}
	t.kept, t.gone = p.prune(both)
	if len(t.gone) == 0 || slices.ContainsFunc(t.gone, func(r Replica) bool { return r.Delay > 0 }) {
		return swapOption{}
	}
	before := p.draw(p.set)
	t.saving = (before - p.draw(t.kept)).Over(p.window()) - switchingEnergy(p.set, t.kept)
	share := protocol.Watts(len(t.gone)) / protocol.Watts(len(p.set))
	if t.saving < (minSaving * share * before).Over(p.window()) {
		return swapOption{}
	}
	return t
}
