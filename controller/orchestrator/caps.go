package orchestrator

import (
	"math"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// capSlack is how far a host's cap may lag below its share before it is raised. It is lowered at once.
const capSlack = 0.03

// caps enforce the watt budgets that admission plans for: each awake host is held to what its reservations should draw,
// plus an equal part of what is left. They follow at most once a heartbeat, since BMCs are slow.
type caps struct {
	stale bool
	// active is set while there is a budget or some host has a cap.
	active bool
	at     state.Time
}

func (c *caps) next() state.Time {
	if c.stale && c.active {
		return c.at
	}
	return state.Never
}

func (o *Orchestrator) shareBudgets() {
	c := &o.caps
	c.active = c.active || len(o.state.Settings.Budgets) > 0
	if c.next() > o.now {
		return
	}
	c.stale, c.active, c.at = false, false, o.now.Add(o.state.Settings.Heartbeat.Std())
	shares := o.scheduler.Shares()
	for _, h := range o.hosts {
		share := protocol.Watts(math.Floor(float64(shares[h.node])))
		if share >= h.Model().Watts.Peak() || o.state.Settings.Mode != protocol.Act {
			share = 0
		}
		near := !h.capInDoubt && share != 0 && h.limit != 0 && share >= h.limit && share <= h.limit*(1+capSlack)
		if h.Power == protocol.PowerOn && !near && (share != h.limit || h.capInDoubt) {
			o.setCap(h, share)
		}
		c.active = c.active || h.limit != 0 || h.capInDoubt
	}
}

func (o *Orchestrator) setCap(h *Host, watts protocol.Watts) {
	h.limit, h.capInDoubt = watts, false
	switch {
	case !h.Config.Control.Driver.Senses() || h.agentCaps:
		o.forgetCap(h)
	case watts != 0 && (!h.Capped || h.awaited) && o.state.Format() >= state.Format2:
		// The record goes first, or an election could leave a cap that no leader knows of. A command that is awaited
		// may be the one that clears it.
		h.capUnsent = true
		o.propose(h, &state.SetCapped{Host: h.Name, Capped: true})
	default:
		o.sendCap(h)
	}
	o.orders.Resync = append(o.orders.Resync, h)
}

func (o *Orchestrator) sendCommittedCap(h *Host) {
	if h.capUnsent {
		o.sendCap(h)
	}
}

func (o *Orchestrator) sendCap(h *Host) {
	h.capUnsent, h.capsAsked = false, h.capsAsked+1
	o.send(Switch{Host: h.Name, Action: Cap, Watts: h.limit})
}

// forgetCap records that the host's BMC holds no cap of Hepor's.
func (o *Orchestrator) forgetCap(h *Host) {
	if h.Capped {
		o.propose(h, &state.SetCapped{Host: h.Name})
	}
}

func (o *Orchestrator) capAnswered(h *Host, failure string, unsupported bool) {
	h.capsAsked = max(h.capsAsked-1, 0)
	switch {
	case unsupported:
		h.agentCaps = true
		o.orders.Resync = append(o.orders.Resync, h)
		o.forgetCap(h)
	case failure != "":
		h.capInDoubt, o.caps.stale, o.caps.active = true, true, true
	case h.limit == 0 && h.capsAsked == 0 && !h.capInDoubt:
		o.forgetCap(h)
	}
}
