package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// maxBusyHosts is how many hosts with work a contract weighs, beyond those that its size needs.
	maxBusyHosts = 128
	// forecastRamp is about how long it takes jobs that have not been submitted to build up the usual load.
	forecastRamp = 2 * time.Hour
	// forecastReach is how far ahead other load is forecast.
	forecastReach = 72 * time.Hour
)

// setBoard describes to package contracts the hosts that a job may use, or those of them that also pass a filter.
func (s *Scheduler) setBoard(d *draft, also func(*Node) bool) {
	b, horizon, window := &s.desk.board, s.now, time.Duration(0)
	for i := range d.requests {
		r := &d.requests[i]
		horizon, window = max(horizon, r.Latest.Add(2*r.Duration)), max(window, r.Latest.Sub(s.now))
	}
	usual := &s.state.Contracts.Usual
	s.pickHosts(d, also, usual.Peak())
	b.Now, b.Hosts, b.Arrivals = s.now, b.Hosts[:0], s.state.Arrivals.Arrivals(d.now.Wall())
	turn := s.bootQueue()
	reach := max(d.e.job.Spec.TimeLimit.Std(), d.e.longSpan)
	// A predicted job is booked for its median but costs by its mean, beside which a boot counts for less.
	booked := protocol.Joules(min(float64(d.takes)/float64(max(d.e.mean, 1)), 1))
	for _, n := range s.desk.nodes {
		model := n.Host.Model()
		h := b.AddHost(contracts.Host{
			Name: n.Host.Name, Capacity: n.Host.Facts.Capacity, Foreign: n.offer.Foreign, Model: model,
			Switching: booked * state.SwitchingCost(model).Joules(),
			Pace:      slowdown(n.Host.Facts.MHz) * overhead(d.platform), From: n.from,
			Asleep: stageOf(n.offer.Availability) == stageAsleep, StaysOn: n.offer.StaysOn, Booked: n.calendar(),
		})
		if h.Asleep && len(h.Booked) == 0 {
			h.From = h.From.Add(turn)
		} else if h.Asleep { // it is in the queue already
			h.From = max(h.From, min(h.From.Add(turn), h.Booked[0].At))
		}
		if !d.e.crowds && !d.e.job.Spec.Exclusive && d.e.each.GPUs == 0 {
			h.Kept = n.keptPerGPU * protocol.CPU(h.Capacity.GPUs)
		}
		for _, stay := range n.stays {
			h.Spans = append(h.Spans, contracts.Span{End: stay.end, Held: stay.held})
		}
		for _, claim := range n.claims {
			h.Spans = append(h.Spans, contracts.Span{Start: claim.start, End: claim.end, Held: claim.held})
		}
		h.Spans = s.closures(n.replicaSpans(h.Spans), n, max(scale(reach, h.Pace)-scale(d.takes, h.Pace), 0))
	}
	if usual.Peak() > 0 {
		b.Forecast(min(horizon, s.now.Add(forecastReach)), func(at state.Time) protocol.CPU {
			built := 1 - math.Exp(-float64(at.Sub(s.now))/float64(forecastRamp))
			return protocol.CPU(built*usual.Expected(s.now, at).Cores()) * protocol.Core
		})
	}
	b.Rates.Clear(s.now)
	signal := &s.state.Tariff.Price
	if d.goal == protocol.LeastCarbon {
		signal = &s.state.Tariff.Carbon
	}
	if signal.IsSet() && (d.goal == protocol.LeastCarbon || d.goal == protocol.LeastCost) {
		b.Rates.Sample(d.now, window, horizon, func(from, to time.Time) float64 { return signal.Mean(from, to).Float() })
	}
}

// pickHosts lists the hosts for the board, the most frugal first. Of empty hosts that are alike it takes no more than
// the job and the other load could use, and in a large fleet only some of the busy ones: those with the most room.
func (s *Scheduler) pickHosts(d *draft, also func(*Node) bool, other protocol.CPU) {
	type kind struct {
		model            int
		standing         Availability
		closes           state.Time
		staysOn, shunned bool
	}
	need := 0
	for i := range d.requests {
		need = max(need, d.requests[i].Tasks)
	}
	r, taken, empty := &d.requests[0], map[kind]int{}, s.desk.nodes[:0]
	var busy []*Node
	for _, n := range s.nodes {
		if !d.suits(n) || n.Host.Facts.Capacity.CPU == 0 {
			continue
		}
		if s.visit(n); also != nil && !also(n) {
			continue
		}
		fit := max(n.Host.Facts.Capacity.Holds(r.Each), 1)
		if r.OnePerHost || len(d.requests) > 1 && !d.e.job.Spec.Gang {
			fit = 1
		}
		key := kind{n.model, n.offer.Availability, n.offer.Closes, n.offer.StaysOn, n.offer.Deprioritised}
		if len(n.stays)+len(n.claims)+len(n.calendar()) > 0 || n.pencilled || n.offer.Foreign.CPU > 0 {
			busy = append(busy, n)
		} else if taken[key] < (need+fit-1)/fit+int(other/n.Host.Facts.Capacity.CPU) {
			taken[key], empty = taken[key]+1, append(empty, n)
		}
	}
	if most := maxBusyHosts + need; len(busy) > most {
		slices.SortStableFunc(busy, func(a, b *Node) int { return int(b.free.CPU - a.free.CPU) })
		busy = busy[:most]
	}
	empty = append(empty, busy...)
	s.desk.nodes = empty
	slices.SortFunc(s.desk.nodes, Frugal)
	s.dropShunned(r)
}

// dropShunned takes the hosts that may be broken off the list, if the others could hold the job.
func (s *Scheduler) dropShunned(r *contracts.Request) {
	slots := 0
	for _, n := range s.desk.nodes {
		if !n.offer.Deprioritised {
			slots += r.Slots(n.Host.Facts.Capacity, protocol.Resources{})
		}
	}
	if slots >= r.Tasks {
		s.desk.nodes = slices.DeleteFunc(s.desk.nodes, func(n *Node) bool { return n.offer.Deprioritised })
	}
}

// replicaSpans appends the room of a host's replicas, which their stays leave out since they never give it up.
func (n *Node) replicaSpans(into []contracts.Span) []contracts.Span {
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

// closures appends a host's maintenance, each begun some time early.
func (s *Scheduler) closures(into []contracts.Span, n *Node, early time.Duration) []contracts.Span {
	for i := range s.state.Windows {
		if w := &s.state.Windows[i]; len(w.Hosts) == 0 || slices.Contains(w.Hosts, n.Host.Name) {
			into = append(into, contracts.Span{
				Start: s.timeOf(w.From).Add(-min(early, maxReach)),
				End:   s.timeOf(w.Until), Held: n.Host.Facts.Capacity,
			})
		}
	}
	return into
}
