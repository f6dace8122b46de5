package orchestrator

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// outage tells a person's hand on one power button from the whole site losing its power, or getting it back.
type outage struct {
	recent []surprise
	// until is the end of the time in which no change counts as manual.
	until state.Time
}

type surprise struct {
	host *Host
	at   state.Time
	hold bool
}

// surprised notes that a host went off, came on or (with no goal) restarted by itself, and adopts a manual change.
func (o *Orchestrator) surprised(h *Host, goal protocol.Power) {
	if h.Config.Desktop != nil || h.Fault != "" || h.Identity == nil {
		return
	}
	window := 3*o.state.Settings.SilentAfter.Std() + 2*h.Model().Boot.Time.Std()
	if o.state.Unreconciled(h.Name) && (goal == protocol.PowerOff || o.now.Sub(o.state.Restoration.At.Time) <= window) {
		return // the backup's power is out of date, and most likely the old cluster switched the host
	}
	o.outage.recent = slices.DeleteFunc(o.outage.recent, func(earlier surprise) bool {
		return o.now.Sub(earlier.at) > window || earlier.host == h
	})
	adopt := goal != "" && (h.Hold == nil || h.Hold.Goal != goal)
	o.outage.recent = append(o.outage.recent, surprise{host: h, at: o.now, hold: adopt})
	switch {
	case o.now < o.outage.until:
		o.outage.until = o.now.Add(window)
	case o.siteWide():
		o.outage.until = o.now.Add(window)
		o.forgetHolds()
	case adopt && goal == protocol.PowerOff:
		o.propose(h, &state.SetHold{Host: h.Name, Goal: goal, Adopted: true, Cause: "it was switched off by hand"})
	case adopt && o.state.Settings.ManualHold > 0:
		o.propose(h, &state.SetHold{
			Host: h.Name, Goal: goal, Adopted: true, For: o.state.Settings.ManualHold, Cause: "it was switched on by hand",
		})
	}
}

// siteWide reports whether the recent surprises are too many for one pair of hands.
func (o *Orchestrator) siteWide() bool {
	running := func(h *Host) bool {
		return h.live() && h.Power == protocol.PowerOn && !o.state.Cluster.RunsController(h.Host)
	}
	surprises, untouched := len(o.outage.recent), 0
	for _, h := range o.hosts {
		if running(h) {
			untouched++
		}
	}
	for _, earlier := range o.outage.recent {
		if running(earlier.host) {
			untouched--
		}
	}
	return tooMany(surprises, surprises+untouched) || surprises >= 2 && untouched == 0
}

func (o *Orchestrator) forgetHolds() {
	o.orders.Commands = append(o.orders.Commands, &state.Note{
		Kind: protocol.EventAlert, Message: "several hosts changed power together, as in a power cut, so none is held",
	})
	for _, earlier := range o.outage.recent {
		if earlier.hold {
			o.propose(earlier.host, &state.EndHold{Host: earlier.host.Name, Adopted: true})
		}
	}
}
