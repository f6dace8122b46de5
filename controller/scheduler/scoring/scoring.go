// Package scoring says what energy a placement adds to the cluster's use, and ranks placements by the product of that
// energy and their response time (ERP).
//
// It reads nodes and changes none. It does not decide what fits, or which placements to compare.
package scoring

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Candidate is a host as it is expected to be at some start.
type Candidate struct {
	Node *fleet.Node
	// Slots is how many of a job's tasks it could take.
	Slots int
	// Load is the share of the host that is in use at the start, and Busy how long it is expected to stay in use.
	Load float64
	Busy time.Duration
}

// CandidateFor describes a host for a job that would run from start to end. Without Slots it has no Load or Busy.
func CandidateFor(r *feasibility.Requirements, n *fleet.Node, start, end state.Time) Candidate {
	room := n.Room(start, end)
	c := Candidate{Node: n, Slots: r.Slots(room, n)}
	if c.Slots > 0 {
		c.Load = 1 - float64(room.CPU)/float64(n.Host.Facts.Capacity.CPU)
		c.Busy = n.BusyUntil(start).Sub(start)
	}
	return c
}

// Scorer holds what all scores of one round share.
type Scorer struct {
	now         state.Time
	speedWeight float64
	// scarcity is from 0 on an empty cluster to 1 on a full one.
	scarcity float64
}

// NewScorer takes the setting speed_weight, and the CPU that is in use or asked for out of the cluster's capacity.
func NewScorer(now state.Time, speedWeight float64, demand, capacity protocol.CPU) Scorer {
	full := min(float64(demand)/float64(max(capacity, 1)), 1)
	return Scorer{
		now: now, speedWeight: min(max(speedWeight, minWeight), maxWeight),
		scarcity: full * full * full * full, // near 0 until two thirds are taken
	}
}

// Cost returns the energy that tasks add to the cluster's use: their own watts, their part of the idle watts, any boot,
// and what their capacity is worth to other jobs. It is always positive.
func (s *Scorer) Cost(c *Candidate, cpu protocol.CPU, runtime time.Duration) protocol.Joules {
	n := c.Node
	model := n.Host.Model()
	share := float64(cpu) / float64(n.Host.Facts.Capacity.CPU)
	watts := model.Watts.At(c.Load+share) - model.Watts.At(c.Load)
	watts += scarceWatts * protocol.Watts(s.scarcity*cpu.Cores()/estimate.Slowdown(n.Host.Clock()))
	if !n.Offer.StaysOn {
		// Neither end is certain. For exponential runtimes this is the part of the job that outlasts the others.
		alone := float64(runtime) / max(float64(runtime)+float64(c.Busy), 1)
		part := prolongWeight*alone + share*(shareWeight+emptyWeight*max(1-c.Load-share, 0))
		watts += (model.Watts.Idle() - model.OffWatts) * protocol.Watts(part)
	}
	energy := watts.Over(runtime)
	if n.Offer.Availability == fleet.Asleep || n.Offer.Availability == fleet.Stopping {
		energy += state.SwitchingCost(model).Joules()
	}
	return max(energy, 1e-6) * protocol.Joules(heatFactor(n.Offer.Heat))
}

// heatFactor charges a hot host for its fans and its throttling: up to half as much again at its limit.
func heatFactor(heat protocol.Heat) float64 {
	excess := float64(min(max(heat-usualHeat, 0)/(1-usualHeat), 1))
	return 1 + excess*excess/2
}

// Score returns the logarithm of ERP, with the time from now until the job's end as its response time. Lower is
// better. The speed weight shifts the two exponents, which are both 1 at a weight of 0.5.
func (s *Scorer) Score(energy protocol.Joules, start state.Time, runtime time.Duration) float64 {
	until := start.Add(max(runtime, 1)).Sub(s.now)
	return 2 * ((1-s.speedWeight)*math.Log(float64(energy)) + s.speedWeight*math.Log(until.Seconds()))
}
