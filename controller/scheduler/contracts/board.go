// Package contracts finds when, where and at what size a flexible job costs least, after section III of Guyon, Orgerie
// and Morin, "Energy-Efficient IaaS-PaaS Co-design for Flexible Cloud Deployment of Scientific Applications" (2018).
//
// It is pure, and books nothing: the scheduler describes the hosts to it, and proposes what it finds.
package contracts

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Board is the hosts that a job may use, as they are predicted to be. It keeps its buffers from job to job.
type Board struct {
	Now state.Time
	// Hosts come most efficient first.
	Hosts []Host
	// Rates weighs a joule by when it is drawn. The zero value weighs all alike.
	Rates Rates
	// Arrivals is how many times an hour work usually arrives, and so may come to share a host that is on for a job.
	Arrivals float64

	search search
}

// Host is one host and the work that it is known or forecast to have.
type Host struct {
	Name protocol.HostName
	// Capacity is the whole host, and Foreign the part that load outside Hepor takes, and is assumed to go on taking.
	Capacity, Foreign protocol.Resources
	// Kept is CPU that the job must leave free, as for the host's GPUs.
	Kept  protocol.CPU
	Model *protocol.PowerModel
	// Switching is the energy of a boot and a shutdown.
	Switching protocol.Joules
	// Pace is how many times as long as at state.ReferenceMHz a job takes there.
	Pace float64
	// From is the earliest start, which leaves time for a boot.
	From            state.Time
	Asleep, StaysOn bool
	Booked          state.Calendar
	// Spans are running tasks, and the room that waiting jobs count on.
	Spans []Span

	forecast []Span
}

// room returns what a job may use of the host while it is empty.
func (h *Host) room() protocol.Resources {
	return h.Capacity.Minus(h.Foreign).Minus(protocol.Resources{CPU: h.Kept})
}

// Span is capacity that is held for some time.
type Span struct {
	Start, End state.Time
	Held       protocol.Resources
}

// level is a host's use from a time until the next level. Its capacity less both parts is the paper's RA(t).
type level struct {
	at   state.Time
	used protocol.Resources
	// other is the forecast of work that has not been submitted. A booking outranks it.
	other protocol.CPU
}

// levels appends a host's use from one time until another. The first level is at from.
func (b *Board) levels(into []level, h *Host, from, until state.Time) []level {
	changes := b.search.changes[:0]
	for _, span := range h.Spans {
		if span.Start < until && span.End > from {
			changes = append(changes, level{at: span.Start, used: span.Held},
				level{at: span.End, used: protocol.Resources{}.Minus(span.Held)})
		}
	}
	for _, span := range h.forecast {
		if span.Start < until && span.End > from {
			changes = append(changes, level{at: span.Start, other: span.Held.CPU}, level{at: span.End, other: -span.Held.CPU})
		}
	}
	slices.SortFunc(changes, func(a, b level) int { return cmp.Compare(a.at, b.at) })
	b.search.changes = changes

	var sum level
	for at, step := from, h.Booked.After(from); at < until; {
		for ; len(changes) > 0 && changes[0].at <= at; changes = changes[1:] {
			sum.used, sum.other = sum.used.Plus(changes[0].used), sum.other+changes[0].other
		}
		if step < len(h.Booked) && h.Booked[step].At == at {
			step++
		}
		into = append(into, level{at: at, used: sum.used.Plus(h.Booked.Before(step)), other: sum.other})
		at = state.Never
		if len(changes) > 0 {
			at = changes[0].at
		}
		if step < len(h.Booked) {
			at = min(at, h.Booked[step].At)
		}
	}
	return into
}

// Uses returns each amount that is known to be held of a host between two times.
func (b *Board) Uses(h *Host, from, until state.Time) (uses []protocol.Resources) {
	for _, l := range b.levels(nil, h, from, until) {
		uses = append(uses, l.used)
	}
	return uses
}

// usedAt returns the CPU that is known to be held at a time.
func (h *Host) usedAt(at state.Time) protocol.CPU {
	used := h.Booked.Before(h.Booked.After(at)).CPU
	for _, span := range h.Spans {
		if span.Start <= at && span.End > at {
			used += span.Held.CPU
		}
	}
	return used
}

// Forecast spreads the load that other jobs will bring over the hosts, hour by hour up to a time, as the scheduler
// would place it: first on hosts that are busy anyway, then on the most efficient.
func (b *Board) Forecast(until state.Time, expected func(at state.Time) protocol.CPU) {
	for i := range b.Hosts {
		b.Hosts[i].forecast = b.Hosts[i].forecast[:0]
	}
	for start := b.Now; start < until; start = start.Add(time.Hour) {
		middle := start.Add(time.Hour / 2)
		left := expected(middle)
		for _, busy := range [...]bool{true, false} {
			for i := 0; i < len(b.Hosts) && left > 0; i++ {
				h := &b.Hosts[i]
				used := h.usedAt(middle)
				if take := min(left, h.Capacity.CPU-h.Foreign.CPU-used); take > 0 && (used > 0) == busy {
					h.forecast = append(h.forecast, Span{start, start.Add(time.Hour), protocol.Resources{CPU: take}})
					left -= take
				}
			}
		}
	}
}

// AddHost appends a host, reusing the buffers of one that was there before. Its Spans are left empty.
func (b *Board) AddHost(host Host) *Host {
	b.Hosts = slices.Grow(b.Hosts, 1)[:len(b.Hosts)+1]
	added := &b.Hosts[len(b.Hosts)-1]
	host.Spans, host.forecast = added.Spans[:0], added.forecast[:0]
	*added = host
	return added
}
