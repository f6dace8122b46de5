package power

import (
	"math"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// caps enforces the watt budgets by capping each awake host at its share: through its BMC, or else through its agent.
// The caps follow the shares at most once a heartbeat, since BMCs are slow.
type caps struct {
	*env
	budgets Budgets
	// stale is set when a share may have changed.
	stale bool
	// active is set while there is a budget, or some host may have a cap.
	active bool
	// notBefore is the earliest time of the next update.
	notBefore state.Time
}

// capState is the cap of one host.
type capState struct {
	// watts is the cap, or zero for none.
	watts protocol.Watts
	// inDoubt is set while the BMC may hold another cap than watts.
	inDoubt bool
	// unsent is set while the request waits for the commit of Host.Capped.
	unsent bool
	// unanswered counts the requests that the BMC has not answered.
	unanswered int
	// unsupported is set once the BMC has turned out to offer no cap.
	unsupported bool
}

// forgetBMC says that the BMC has been replaced.
func (c *capState) forgetBMC() { c.unsupported, c.inDoubt = false, c.watts != 0 }

// closeTo reports whether the cap can stay as it is for a share.
func (c *capState) closeTo(share protocol.Watts) bool {
	slightlyBelow := c.watts != 0 && share >= c.watts && share <= c.watts*(1+capSlack)
	return !c.inDoubt && (share == c.watts || slightlyBelow)
}

// Cap returns the host's share of a watt budget, or zero.
func (h *Host) Cap() protocol.Watts { return h.capping.watts }

// AgentCap returns the watts that the agent must keep to by itself, or zero.
func (h *Host) AgentCap() protocol.Watts {
	if h.capping.unsupported || !h.hasBMC() {
		return h.capping.watts
	}
	return 0
}

// add takes on a host, which an earlier leader may have left capped.
func (c *caps) add(h *Host) {
	h.capping.inDoubt = c.state.MayBeCapped(h.Host)
	c.active = c.active || h.capping.inDoubt
}

func (c *caps) next() state.Time {
	if c.stale && c.active {
		return c.notBefore
	}
	return state.Never
}

// share is Manager.ShareBudgets.
func (c *caps) share(hosts []*Host) {
	settings := &c.state.Settings
	c.active = c.active || len(settings.Budgets) > 0
	if c.next() > c.now() {
		return
	}
	c.stale, c.active, c.notBefore = false, false, c.now().Add(settings.Heartbeat.Std())
	shareOf := c.budgets.Shares()
	for _, h := range hosts {
		share := protocol.Watts(math.Floor(float64(shareOf(h))))
		if share >= h.Model().Watts.Peak() || settings.Mode != protocol.Act {
			share = 0
		}
		if h.Power == protocol.PowerOn && !h.capping.closeTo(share) {
			c.set(h, share)
		}
		c.active = c.active || h.capping.watts != 0 || h.capping.inDoubt
	}
}

func (c *caps) set(h *Host, watts protocol.Watts) {
	h.capping.watts, h.capping.inDoubt = watts, false
	switch {
	case !h.hasBMC() || h.capping.unsupported:
		recordUncapped(h)
	case watts != 0 && (!h.Capped || h.Awaited()) && c.state.Format() >= state.Format2:
		// The record goes first, or an election could leave a cap that no leader knows of. A command that is awaited
		// may be the one that clears the record.
		h.capping.unsent = true
		h.Propose(&state.SetCapped{Host: h.Name, Capped: true})
	default:
		c.sendRequest(h)
	}
	c.resync(h)
}

// sendCommitted sends a cap that has waited for its record. The host must not be Awaited.
func (c *caps) sendCommitted(h *Host) {
	if h.capping.unsent {
		c.sendRequest(h)
	}
}

func (c *caps) sendRequest(h *Host) {
	h.capping.unsent = false
	h.capping.unanswered++
	c.send(Switch{Host: h.Name, Action: Cap, Watts: h.capping.watts})
}

// answered takes in a BMC's answer to a request for a cap.
func (c *caps) answered(h *Host, failure string, unsupported bool) {
	capping := &h.capping
	capping.unanswered = max(capping.unanswered-1, 0)
	switch {
	case unsupported:
		capping.unsupported = true
		c.resync(h)
		recordUncapped(h)
	case failure != "":
		capping.inDoubt, c.stale, c.active = true, true, true
	case capping.watts == 0 && capping.unanswered == 0 && !capping.inDoubt:
		recordUncapped(h)
	}
}

// recordUncapped records that a host's BMC holds no cap of Hepor's.
func recordUncapped(h *Host) {
	if h.Capped {
		h.Propose(&state.SetCapped{Host: h.Name})
	}
}
