package scheduler

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// NeverPays is the break-even time of a host that draws no less when off.
const NeverPays = 100 * 365 * 24 * time.Hour

// BreakEven returns the time for which a host must be unneeded before a sleep saves energy.
func BreakEven(model *protocol.PowerModel) time.Duration {
	gain := model.Watts.Idle() - model.OffWatts
	if gain <= 0 {
		return NeverPays
	}
	seconds := min(float64(state.SwitchingCost(model).Joules())/float64(gain), NeverPays.Seconds())
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
}

// bid is a host's answer to what it would cost to run tasks there from some start.
type bid struct {
	node  *Node
	slots int
	// load is the share of the host that is in use at the start, and busy how long it is expected to stay so.
	load float64
	busy time.Duration
	// each is the cost per task when the host takes all it can.
	each protocol.Joules
}

// bidFor returns a host's bid for a stretch of time. It has no slots if the job does not fit.
func (e *entry) bidFor(n *Node, start, end state.Time) bid {
	room := n.room(start, end)
	b := bid{node: n, slots: e.slots(room, n)}
	if b.slots > 0 {
		b.load = 1 - float64(room.CPU)/float64(n.Host.Facts.Capacity.CPU)
		b.busy = n.busyUntil(start).Sub(start)
	}
	return b
}

// A placement pays for its host's idle watts in two ways. Charging only for the time by which it prolongs the host's
// day would make a wasteful host look free for as long as anything runs there, and one job after another would keep it
// on. So most of the charge is the job's own share of the idle watts, which is dearer the emptier the host stays.
const (
	prolongWeight = 0.15
	shareWeight   = 0.5
	emptyWeight   = 2.5
)

// scarceWatts is charged for a core at the reference clock when the cluster is full. It stands for the work that is
// pushed onto the most wasteful hosts instead, and keeps a gang from holding fast cores at a slow host's pace.
const scarceWatts protocol.Watts = 10

// cost returns the energy that tasks add to the cluster's use: their own watts, their part of the idle watts, any boot,
// and what their capacity is worth to others.
func (s *Scheduler) cost(b *bid, cpu protocol.CPU, runtime time.Duration) protocol.Joules {
	n := b.node
	model := n.Host.Model()
	share := float64(cpu) / float64(n.Host.Facts.Capacity.CPU)
	watts := model.Watts.At(b.load+share) - model.Watts.At(b.load)
	watts += scarceWatts * protocol.Watts(s.scarcity*cpu.Cores()/slowdown(n.Host.Facts.MHz))
	if !n.offer.StaysOn {
		// Neither end is certain. For exponential runtimes this is the part of the job that outlasts the others.
		alone := float64(runtime) / max(float64(runtime)+float64(b.busy), 1)
		part := prolongWeight*alone + share*(shareWeight+emptyWeight*max(1-b.load-share, 0))
		watts += (model.Watts.Idle() - model.OffWatts) * protocol.Watts(part)
	}
	energy := watts.Over(runtime)
	if n.offer.Availability == Asleep || n.offer.Availability == Stopping {
		energy += state.SwitchingCost(model).Joules()
	}
	return max(energy, 1e-6) * protocol.Joules(heatFactor(n.offer.Heat))
}

// usualHeat is the thermal score up to which a host is merely running. If that counted against it, every sleeping twin
// would look better than the host that was just woken, and be woken too.
const usualHeat protocol.Heat = 0.5

// heatFactor charges a hot host for its fans and its throttling: up to half as much again at its limit.
func heatFactor(heat protocol.Heat) float64 {
	excess := float64(min(max(heat-usualHeat, 0)/(1-usualHeat), 1))
	return 1 + excess*excess/2
}

// measureScarcity sets how full the cluster is, counting the front of the queue, on a curve that stays near 0 until
// two thirds are taken.
func (s *Scheduler) measureScarcity() {
	const front = 50
	demand := s.capacity - s.open
	for _, e := range s.line[:min(len(s.line), front)] {
		demand += e.least
	}
	full := min(float64(demand)/float64(max(s.capacity, 1)), 1)
	s.scarcity = full * full * full * full
}

// score is the logarithm of ERP, with the time until the job's end as its runtime. SpeedWeight shifts the exponents.
func (s *Scheduler) score(energy protocol.Joules, start state.Time, runtime time.Duration) float64 {
	weight := min(max(s.state.Settings.SpeedWeight, 0.001), 0.999) // so that the other still breaks ties
	until := start.Add(max(runtime, 1)).Sub(s.now)
	return 2 * ((1-weight)*math.Log(float64(energy)) + weight*math.Log(until.Seconds()))
}
