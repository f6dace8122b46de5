package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// grow goes through the window, and finds a host for each moment at which capacity would be short. Those that must
// begin now to be in time are added. The others are only planned for, since the outlook may yet change.
func (p *plan) grow(d *Decision) {
	last := len(p.Need) - 1
	for tick := 0; tick <= last; tick++ {
		for !covers(p.readyBy(tick), p.Need[tick]) {
			if added := p.add(d, tick); !added {
				break
			}
		}
		if covers(p.readyBy(tick), p.Need[last]) {
			return
		}
	}
	have := capacity(p.set)
	if covers(have, p.Need[last]) {
		return
	}
	if len(p.set) == p.Max {
		if largerExists := p.enlarge(d); largerExists {
			return
		}
	}
	if !p.Surge || covers(have*Load(p.Target), p.Basis.Now) {
		return
	}
	cause := fmt.Sprintf("it has its maximum of %d replicas", p.Max)
	if len(p.set) < p.Max {
		_, c := p.filter(filter{})
		cause = "no host fits (" + c.String() + ")"
	}
	d.Unmet = fmt.Sprintf("its load is %v against a forecast of %v, so it needs a capacity of %v and has %v, but %s",
		p.Basis.Now, p.Basis.Forecast, p.Basis.Now/Load(p.Target), have, cause)
}

// readyBy returns the capacity of the replicas that will serve by a tick.
func (p *plan) readyBy(tick int) (total Load) {
	for _, replica := range p.set {
		if p.ticks(replica.Delay) <= tick {
			total += replica.Host.Capacity
		}
	}
	return total
}

// add finds one more replica for a shortage at a tick, and reports whether it did.
func (p *plan) add(d *Decision, tick int) bool {
	if len(p.set) >= p.Max {
		return false
	}
	have := capacity(p.set)
	wanted := max(p.Need[len(p.Need)-1]-have, p.Need[tick]-p.readyBy(tick))
	hosts, c := p.candidates(wanted, tick)
	if len(hosts) == 0 {
		return false
	}
	hosts = p.soonest(hosts, tick)
	if p.ticks(hosts[0].Delay) > tick && covers(have, p.Need[tick]) {
		return false // it would be as late as the replicas that are starting already
	}
	score := func(h *Host) float64 { return p.score(h, wanted) }
	if p.Surge {
		score = bySize
	}
	h, _ := best(hosts, score)
	if p.ticks(h.Delay) >= tick {
		d.Add = append(d.Add, Addition{Host: h, Reason: fmt.Sprintf("%s, so it needs a capacity of %v %s and has %v; %s",
			p.describe(), p.Need[tick], describeDelay(p.Tick*time.Duration(tick)), p.readyBy(tick), p.describeChoice(h, c))})
	}
	p.take(h)
	return true
}

// candidates sets the filters for an addition. A host must be large enough for the service's maximum of replicas to
// meet the need, as far as any is. Unless load would otherwise go unserved, it must be nearly as efficient as any.
func (p *plan) candidates(wanted Load, tick int) ([]*Host, filterCounts) {
	f := filter{wanted: wanted}
	hosts, _ := p.filter(f)
	_, largest := best(hosts, bySize)
	f.capacity = min(wanted/Load(p.Max-len(p.set)), Load(largest))
	if !p.Surge && p.readyBy(tick) >= p.Need[tick]*Load(p.Target) {
		hosts, _ = p.filter(f)
		for _, replica := range p.set {
			if replica.Delay > 0 && covers(capacity(p.set), p.Need[tick]) { // the new one would only bridge its start
				hosts = append(hosts, replica.Host)
			}
		}
		_, highest := best(hosts, func(h *Host) float64 { return p.efficiency(h, wanted) })
		f.efficiency = minEfficiency * highest
	}
	return p.filter(f)
}

// enlarge replaces the smallest replica of a service at its maximum, and reports whether there is a larger host.
func (p *plan) enlarge(d *Decision) bool {
	if p.Busy || p.anyStarting() {
		return false
	}
	old := slices.MinFunc(p.set, func(a, b Replica) int { return cmp.Compare(a.Host.Capacity, b.Host.Capacity) })
	smallest := old.Host
	need := p.Need[len(p.Need)-1]
	wanted := need - capacity(p.set) + smallest.Capacity
	hosts, _ := p.filter(filter{})
	_, largest := best(hosts, bySize)
	hosts, c := p.filter(filter{capacity: max(min(wanted, Load(largest)), minGain*smallest.Capacity)})
	if len(hosts) == 0 {
		return false
	}
	if p.Surge {
		hosts = p.soonest(hosts, 0)
	}
	h, _ := best(hosts, func(h *Host) float64 { return p.score(h, wanted) })
	if covers(capacity(p.set), p.Need[p.ticks(h.Delay)]) {
		return true // there is still time
	}
	reason := fmt.Sprintf("%s, so it needs a capacity of %v and has %v with its maximum of replicas; that on %s is to "+
		"go; %s", p.describe(), need, capacity(p.set), smallest.Name, p.describeChoice(h, c))
	d.Add = append(d.Add, Addition{Host: h, Replaces: &old, Reason: reason})
	return true
}

func (p *plan) describeChoice(h *Host, c filterCounts) string {
	rule := "the most efficient that can be had in time"
	if p.Surge {
		rule = "the fastest"
	}
	return fmt.Sprintf("%s is %s, and adds %v %s; %v", h.Name, rule, h.Capacity, describeDelay(h.Delay), c)
}

func describeDelay(d time.Duration) string {
	if d < time.Second {
		return "now"
	}
	return "in " + protocol.Duration(d).About()
}
