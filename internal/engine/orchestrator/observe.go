package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// observe brings the power of a host that Hepor is not switching in line with what its agent and BMC show. It reports
// whether it proposed anything.
func (o *Orchestrator) observe(h *Host) bool {
	var power protocol.Power
	var cause string
	readsOn := h.sensed == protocol.PowerOn || h.sensed == protocol.PowerBooting
	switch {
	case h.live() && h.Power != protocol.PowerOn:
		power, cause = protocol.PowerOn, "its agent answers"
	case h.live():
		return o.doubtBMC(h)
	case o.readsOff(h) && (h.Power != protocol.PowerOff || h.Inferred):
		power, cause = protocol.PowerOff, "its BMC says so"
		if h.known == protocol.PowerOn || h.known == protocol.PowerBooting {
			defer o.surprised(h, protocol.PowerOff)
		}
	case readsOn && h.known == protocol.PowerOff && h.sensedAt > h.Since.Time:
		power, cause = protocol.PowerBooting, "it was switched on from outside"
		defer o.surprised(h, protocol.PowerOn)
	case h.Power == protocol.PowerOff && h.senseFailure != "":
		power, cause = protocol.PowerUnknown, h.senseFailure
	case h.Power == protocol.PowerOn && h.agent == Silent && !readsOn && !h.silence.unread && o.settled(h):
		power, cause = protocol.PowerUnknown, "its agent is silent, and no BMC says whether it is on"
	case h.Power == protocol.PowerBooting && o.reached(h, o.bootDeadline(h)):
		power, cause = protocol.PowerUnknown, "its agent has not come up"
	default:
		return false
	}
	o.propose(h, &state.Observe{Host: h.Name, Power: power, Cause: cause})
	return true
}

// readsOff reports whether the BMC's word that a host is off can be taken. Off ends the host's attempts, so for a host
// that was on it takes a reading made after the agent fell silent, from a BMC that has not been caught lying.
func (o *Orchestrator) readsOff(h *Host) bool {
	if h.sensed != protocol.PowerOff || h.Fault == lyingBMC {
		return false
	}
	if h.known != protocol.PowerOn && len(h.Attempts()) == 0 {
		return true
	}
	return h.agent == Silent && !h.silence.unread && (h.Fault == "" || len(h.Attempts()) == 0)
}

const lyingBMC = `its BMC reads off while its agent runs; check its address and system with "hepor bmc probe"`

// doubtBMC marks a host faulty whose BMC goes on reading off while its agent talks. Most likely it is another host's.
func (o *Orchestrator) doubtBMC(h *Host) bool {
	if h.sensed != protocol.PowerOff || h.Fault != "" {
		return false
	}
	// The agent has answered since the reading. The verdict must come before it could fall silent and be taken for dead.
	verdict := h.sensedSince.Add(2 * o.state.Settings.Heartbeat.Std())
	if h.sensedSince <= h.Since.Time { // the BMC may not have been read since the boot
		verdict = h.Since.Time.Add(2 * o.state.Settings.SilentAfter.Std())
	}
	if !o.reached(h, verdict) {
		return false
	}
	o.propose(h, &state.MarkFaulty{Host: h.Name, Cause: lyingBMC})
	return true
}

// Booted says that a host has reported a new boot, which is about to be committed.
func (o *Orchestrator) Booted(h *Host) {
	switch {
	case h.Intent != nil && h.Intent.Phase == state.Waking:
		o.learnBoot(h)
	case h.Boot == "" || h.Intent != nil:
	case h.known == protocol.PowerOff:
		o.surprised(h, protocol.PowerOn)
	case h.known == protocol.PowerOn:
		o.surprised(h, "")
	}
}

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

func (o *Orchestrator) expireHold(h *Host) bool {
	if h.Hold == nil || h.Hold.Until.IsZero() || !o.reached(h, h.Hold.Until.Time) {
		return false
	}
	o.propose(h, &state.EndHold{Host: h.Name})
	return true
}

// yield clears a desktop for its owner.
func (o *Orchestrator) yield(h *Host) bool {
	if h.Config.Desktop == nil || !h.conditions.OwnerActive {
		return false
	}
	for _, attempt := range h.Attempts() {
		if attempt.Stop == "" {
			o.propose(h, &state.Evict{Host: h.Name, Cause: "the desktop's owner has returned"})
			return true
		}
	}
	return false
}

func (o *Orchestrator) bootDeadline(h *Host) state.Time {
	return o.watchedSince(h).Add(2*h.Model().Boot.Time.Std() + o.state.Settings.BootGrace.Std())
}

// retryPause is the time between the tries of a request to a BMC.
func (o *Orchestrator) retryPause() time.Duration { return o.state.Settings.BootGrace.Std() / 8 }
