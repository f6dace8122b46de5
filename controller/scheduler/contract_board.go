package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// board describes the fleet to package contracts, for one job at a time.
type board struct {
	state    *state.State
	round    *round
	fleet    *fleet.Fleet
	bookings *bookings

	contracts.Board
	// nodes are those of Board.Hosts.
	nodes []*Node
	// skew is how far the wall clock has been set since the last batch. It is known only during a quote.
	skew time.Duration
}

// moment returns the round's time together with the wall clock's.
func (b *board) moment() state.Moment {
	return state.At(b.round.Now, b.state.Clock.WallAt(b.round.Now).Add(b.skew))
}

func (b *board) timeOf(wall time.Time) state.Time {
	return b.state.TimeOf(wall.Add(-b.skew).UnixMilli())
}

// load fills the board with the hosts that a job may use and that pass a filter, which may be nil, with the forecast of
// other load, and with the rates of the job's goal. Earlier placements become invalid.
func (b *board) load(d *draft, filter func(*Node) bool) {
	now := b.round.Now
	horizon, window := now, time.Duration(0)
	for i := range d.requests {
		r := &d.requests[i]
		horizon, window = max(horizon, r.Latest.Add(2*r.Duration)), max(window, r.Latest.Sub(now))
	}
	usual := &b.state.Contracts.Usual
	b.pickHosts(d, filter, usual.Peak())
	b.Now, b.Hosts, b.Arrivals = now, b.Hosts[:0], b.state.Arrivals.Arrivals(d.now.Wall())
	bootDelay := b.bookings.bootDelay(b.state.Settings.BootsAtOnce)
	for _, n := range b.nodes {
		b.addNode(d, n, bootDelay)
	}
	if usual.Peak() > 0 {
		b.Forecast(min(horizon, now.Add(forecastHorizon)), func(at state.Time) protocol.CPU {
			built := 1 - math.Exp(-float64(at.Sub(now))/float64(forecastRamp))
			return protocol.CPU(built*usual.Expected(now, at).Cores()) * protocol.Core
		})
	}
	b.Rates.Clear(now)
	signal := &b.state.Tariff.Price
	if d.goal == protocol.LeastCarbon {
		signal = &b.state.Tariff.Carbon
	}
	if signal.IsSet() && (d.goal == protocol.LeastCarbon || d.goal == protocol.LeastCost) {
		b.Rates.Sample(d.now, window, horizon, func(from, to time.Time) float64 { return signal.Mean(from, to).Float() })
	}
}

// addNode adds a host. Its first Spans are those of its Occupancy, in the same order.
func (b *board) addNode(d *draft, n *Node, bootDelay time.Duration) {
	// A predicted job is booked for its median but costs by its mean, beside which a boot counts for less.
	bootWeight := protocol.Joules(min(float64(d.duration)/float64(max(d.Mean, 1)), 1))
	model := n.Host.Model()
	h := b.AddHost(contracts.Host{
		Name: n.Host.Name, Capacity: n.Host.Facts.Capacity, Foreign: n.Offer.Foreign, Model: model,
		Switching: bootWeight * state.SwitchingCost(model).Joules(),
		Pace:      estimate.Slowdown(n.Host.Clock()) * estimate.Overhead(d.platform), From: n.From,
		Asleep:  n.Offer.Availability != Ready && n.Offer.Availability != Starting,
		StaysOn: n.Offer.StaysOn, Booked: n.Calendar(),
	})
	if h.Asleep && len(h.Booked) == 0 {
		h.From = h.From.Add(bootDelay)
	} else if h.Asleep { // its boot is planned already
		h.From = max(h.From, min(h.From.Add(bootDelay), h.Booked[0].At))
	}
	if !d.needs.UsesKeptCores && !d.job.Spec.Exclusive && d.each.GPUs == 0 {
		h.Kept = n.KeptPerGPU * protocol.CPU(h.Capacity.GPUs)
	}
	for _, o := range n.Occupancy {
		h.Spans = append(h.Spans, contracts.Span{End: o.End, Held: o.Held})
	}
	for _, claim := range n.Claims {
		h.Spans = append(h.Spans, contracts.Span{Start: claim.Start, End: claim.End, Held: claim.Held})
	}
	longest := max(d.job.Spec.TimeLimit.Std(), d.LongSpan)
	overrun := max(scale(longest, h.Pace)-scale(d.duration, h.Pace), 0)
	h.Spans = b.appendMaintenance(appendReplicas(h.Spans, n), n, overrun)
}

// pickHosts sets nodes, the most efficient first. Of empty hosts that are alike it takes no more than the job and the
// other load could use, and in a large fleet only some of the busy ones: those with the most room.
func (b *board) pickHosts(d *draft, filter func(*Node) bool, otherLoad protocol.CPU) {
	type kind struct {
		model                  int
		availability           Availability
		closes                 state.Time
		staysOn, deprioritised bool
	}
	need := 0
	for i := range d.requests {
		need = max(need, d.requests[i].Tasks)
	}
	r, taken := &d.requests[0], map[kind]int{}
	var busy []*Node
	b.nodes = b.nodes[:0]
	for _, n := range b.fleet.Nodes {
		if !d.eligible(n) || n.Host.Facts.Capacity.CPU == 0 {
			continue
		}
		b.fleet.Refresh(n)
		if filter != nil && !filter(n) {
			continue
		}
		fit := max(n.Host.Facts.Capacity.Holds(r.Each), 1)
		if r.OnePerHost || len(d.requests) > 1 && !d.job.Spec.Gang {
			fit = 1
		}
		key := kind{n.Model, n.Offer.Availability, n.Offer.Closes, n.Offer.StaysOn, n.Offer.Deprioritised}
		if len(n.Occupancy)+len(n.Claims)+len(n.Calendar()) > 0 || n.HasTentative() || n.Offer.Foreign.CPU > 0 {
			busy = append(busy, n)
		} else if taken[key] < (need+fit-1)/fit+int(otherLoad/n.Host.Facts.Capacity.CPU) {
			taken[key], b.nodes = taken[key]+1, append(b.nodes, n)
		}
	}
	if limit := maxBusyHosts + need; len(busy) > limit {
		slices.SortStableFunc(busy, func(x, y *Node) int { return int(y.Free().CPU - x.Free().CPU) })
		busy = busy[:limit]
	}
	b.nodes = append(b.nodes, busy...)
	slices.SortFunc(b.nodes, fleet.ByEfficiency)
	b.dropDeprioritised(r)
}

// dropDeprioritised takes the hosts that may be broken off the list, if the others could hold the job.
func (b *board) dropDeprioritised(r *contracts.Request) {
	slots := 0
	for _, n := range b.nodes {
		if !n.Offer.Deprioritised {
			slots += r.Slots(n.Host.Facts.Capacity, protocol.Resources{})
		}
	}
	if slots >= r.Tasks {
		b.nodes = slices.DeleteFunc(b.nodes, deprioritised)
	}
}

// ignorePredictedEnds takes running tasks to run for ever, unless they are within a duration that they declared.
func (b *board) ignorePredictedEnds() {
	for i, n := range b.nodes {
		for k, o := range n.Occupancy {
			if !o.Run.WithinDeclared(b.round.Now) {
				b.Hosts[i].Spans[k].End = state.Never
			}
		}
	}
}

// appendReplicas appends the room of a host's replicas, which its Occupancy leaves out since they never free it.
func appendReplicas(into []contracts.Span, n *Node) []contracts.Span {
	for _, attempt := range n.Host.Attempts() {
		if attempt.Replica() == nil || attempt.Stop != "" {
			continue
		}
		if n.Host.Exclusive() {
			return append(into, contracts.Span{End: state.Never, Held: n.Host.Facts.Capacity})
		}
		into = append(into, contracts.Span{End: state.Never, Held: attempt.Reserved})
	}
	return into
}

// appendMaintenance appends a host's maintenance windows. Each begins early by the time that a job may overrun.
func (b *board) appendMaintenance(into []contracts.Span, n *Node, overrun time.Duration) []contracts.Span {
	for i := range b.state.Windows {
		if w := &b.state.Windows[i]; len(w.Hosts) == 0 || slices.Contains(w.Hosts, n.Host.Name) {
			into = append(into, contracts.Span{
				Start: b.timeOf(w.From).Add(-min(overrun, feasibility.MaxHorizon)),
				End:   b.timeOf(w.Until), Held: n.Host.Facts.Capacity,
			})
		}
	}
	return into
}

// hostUnusable says why a host could not take a job in a slot even if it had room, or returns "".
func (b *board) hostUnusable(j *queuedJob, n *Node, slot *state.Booking) string {
	overlaps := func(s contracts.Span) bool { return s.Start < slot.End && s.End > slot.Start }
	switch {
	case !j.needs.Eligible(n):
		return fmt.Sprintf("%s cannot take it: %s",
			n.Host.Name, cmp.Or(j.needs.WhyIneligible(n), "it no longer suits the job"))
	case slices.ContainsFunc(b.appendMaintenance(nil, n, 0), overlaps):
		return fmt.Sprintf("%s is due for maintenance", n.Host.Name)
	}
	return ""
}

// seatLost says why a seat that was offered can no longer be had, or returns "".
func (b *board) seatLost(j *queuedJob, seat state.Seat, slot *state.Booking) string {
	n := b.fleet.Node(seat.Host)
	if cause := b.hostUnusable(j, n, slot); cause != "" {
		return cause
	}
	// Predicted ends drift a little while the owner decides, and that alone must not void the offer.
	drift := min(state.QuoteLife, slot.Start.Sub(b.round.Now)/10)
	room := n.Host.Facts.Capacity.Minus(n.Offer.Foreign)
	host := contracts.Host{Booked: n.Calendar(), Spans: appendReplicas(nil, n)}
	for _, o := range n.Occupancy {
		host.Spans = append(host.Spans, contracts.Span{End: o.End.Add(-drift), Held: o.Held})
	}
	if j.job.Spec.Exclusive {
		room = seat.Held
	}
	if slices.ContainsFunc(b.Uses(&host, slot.Start, slot.End), func(used protocol.Resources) bool {
		return room.Minus(used).Holds(seat.Held) == 0
	}) {
		return fmt.Sprintf("its room on %s has been taken by another job", seat.Host)
	}
	return ""
}
