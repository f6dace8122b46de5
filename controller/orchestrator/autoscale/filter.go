package autoscale

import (
	"fmt"
	"slices"
)

// filter is what a host must offer to be a candidate (section 4.1 of the paper). Each decision sets its own limits.
type filter struct {
	// wanted is the capacity at which a host's efficiency is judged.
	wanted     Load
	efficiency float64
	capacity   Load
}

// filterCounts counts the hosts with room, by the first filter that stopped them.
type filterCounts struct{ passed, hot, slow, wasteful int }

// filter returns the hosts with room that pass a filter and are not too hot.
func (p *plan) filter(f filter) (passed []*Host, c filterCounts) {
	for _, h := range p.Hosts {
		switch {
		case p.taken[h] >= h.Slots:
		case h.Heat > p.MaxHeat:
			c.hot++
		case !covers(h.Capacity, f.capacity):
			c.slow++
		case f.efficiency > 0 && p.efficiency(h, f.wanted) < f.efficiency:
			c.wasteful++
		default:
			passed = append(passed, h)
		}
	}
	c.passed = len(passed)
	return passed, c
}

func (c filterCounts) String() string {
	text := fmt.Sprintf("hosts with room: %d weighed", c.passed)
	for _, part := range []struct {
		count int
		name  string
	}{{c.wasteful, "too wasteful"}, {c.slow, "too slow"}, {c.hot, "too hot"}} {
		if part.count > 0 {
			text += fmt.Sprintf(", %d %s", part.count, part.name)
		}
	}
	return text
}

// best returns the first host with the highest score, and that score.
func best(hosts []*Host, score func(*Host) float64) (chosen *Host, highest float64) {
	for _, h := range hosts {
		if s := score(h); chosen == nil || s > highest {
			chosen, highest = h, s
		}
	}
	return chosen, highest
}

func bySize(h *Host) float64 { return float64(h.Capacity) }

// soonest keeps the hosts that would serve by a tick, or if none would, those that come first.
func (p *plan) soonest(hosts []*Host, tick int) []*Host {
	first := len(p.Need)
	for _, h := range hosts {
		first = min(first, p.ticks(h.Delay))
	}
	return slices.DeleteFunc(hosts, func(h *Host) bool { return p.ticks(h.Delay) > max(tick, first) })
}
