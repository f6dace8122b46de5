package scheduler

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// NeverPays is the break-even time of a host that draws no less when off.
const NeverPays = 100 * 365 * 24 * time.Hour

// switching returns what a shutdown and a boot draw beyond being off for as long.
func switching(model *protocol.PowerModel) protocol.Joules {
	off := model.OffWatts.Over(model.Boot.Time.Std() + model.Shutdown.Time.Std())
	return max(model.Boot.Energy()+model.Shutdown.Energy()-off, 0)
}

// BreakEven returns the time for which a host must be unneeded before a sleep saves energy.
func BreakEven(model *protocol.PowerModel) time.Duration {
	gain := model.Watts.Idle() - model.OffWatts
	if gain <= 0 {
		return NeverPays
	}
	seconds := min(float64(switching(model))/float64(gain), NeverPays.Seconds())
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
}

// bid is a host's answer to what it would cost to run tasks there from some start.
type bid struct {
	node  *Node
	slots int
	// load is the share of the host that is in use at the start, and busy how long it is expected to stay so.
	load float64
	busy time.Duration
	// each is the energy per task when the host takes all it can.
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

// added returns the energy that tasks add to the cluster's use: their own watts, the idle watts for as long as they
// prolong the host's time on, and any boot.
func (b *bid) added(cpu protocol.CPU, runtime time.Duration) protocol.Joules {
	n := b.node
	model := n.Host.Model()
	share := float64(cpu) / float64(n.Host.Facts.Capacity.CPU)
	watts := model.Watts.At(b.load+share) - model.Watts.At(b.load)
	if !n.offer.StaysOn {
		// Neither end is certain. For exponential runtimes this is the expected share of the one that outlasts the other.
		alone := float64(runtime) / float64(runtime+scale(b.busy, T.Busy))
		alone = T.Alone*alone + (1-T.Alone)*share
		watts += (model.Watts.Idle() - model.OffWatts) * protocol.Watts(alone)
	}
	energy := watts.Over(runtime)
	if n.offer.Standing == Asleep || n.offer.Standing == Stopping {
		energy += switching(model) * protocol.Joules(T.Boot)
	}
	// A hot host spends more on its fans and may throttle: up to half as much again at its limit.
	return max(energy, 1e-6) * protocol.Joules(1+n.offer.Heat*n.offer.Heat/2)
}

// score is the logarithm of ERP, with the time until the job's end as its runtime. SpeedWeight shifts the exponents.
func (s *Scheduler) score(energy protocol.Joules, start state.Time, runtime time.Duration) float64 {
	weight := min(max(s.state.Settings.SpeedWeight, 0.001), 0.999) // so that the other still breaks ties
	return 2 * ((1-weight)*math.Log(float64(energy)) + T.Speed*weight*math.Log((start.Sub(s.now)+runtime).Seconds()))
}
