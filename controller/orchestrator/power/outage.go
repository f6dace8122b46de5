package power

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// outageDetector classifies the changes of power that Hepor did not ask for. A single one is taken for a person's
// doing, and is adopted: a hold keeps Hepor from reversing it. Many together are taken for a power cut or its end, and
// none of them is held.
type outageDetector struct {
	*env
	recent []unexpectedPowerChange
	// outageUntil is the end of the time in which no change counts as manual.
	outageUntil state.Time
}

type unexpectedPowerChange struct {
	host *Host
	at   state.Time
	// adopt is set if the change called for a hold.
	adopt bool
}

// restarted stands for the new power of a host that was on, and has booted again.
const restarted protocol.Power = ""

// record takes in that a host has gone to PowerOff or PowerOn, or has restarted, without Hepor asking for it.
func (d *outageDetector) record(h *Host, to protocol.Power, hosts []*Host) {
	if h.Config.Desktop != nil || h.Fault != "" || h.Identity == nil {
		return
	}
	now, settings := d.now(), &d.state.Settings
	window := 3*settings.SilentAfter.Std() + 2*h.Model().Boot.Time.Std()
	if d.state.Unreconciled(h.Name) && (to == protocol.PowerOff || now.Sub(d.state.Restoration.At.Time) <= window) {
		return // the backup's power is out of date, and most likely the old cluster switched the host
	}
	d.recent = slices.DeleteFunc(d.recent, func(earlier unexpectedPowerChange) bool {
		return now.Sub(earlier.at) > window || earlier.host == h
	})
	adopt := to != restarted && (h.Hold == nil || h.Hold.Goal != to)
	d.recent = append(d.recent, unexpectedPowerChange{host: h, at: now, adopt: adopt})
	switch {
	case now < d.outageUntil:
		d.outageUntil = now.Add(window)
	case d.siteWide(hosts):
		d.outageUntil = now.Add(window)
		d.endAdoptedHolds()
	case adopt && to == protocol.PowerOff:
		h.Propose(&state.SetHold{Host: h.Name, Goal: to, Adopted: true, Cause: "it was switched off by hand"})
	case adopt && settings.ManualHold > 0:
		h.Propose(&state.SetHold{
			Host: h.Name, Goal: to, Adopted: true, For: settings.ManualHold, Cause: "it was switched on by hand",
		})
	}
}

// siteWide reports whether the recent changes are too many to be manual.
func (d *outageDetector) siteWide(hosts []*Host) bool {
	running := func(h *Host) bool {
		return h.Live() && h.Power == protocol.PowerOn && !d.state.Cluster.RunsController(h.Host)
	}
	changed, unchanged := len(d.recent), 0
	for _, h := range hosts {
		if running(h) {
			unchanged++
		}
	}
	for _, change := range d.recent {
		if running(change.host) {
			unchanged--
		}
	}
	return commonCause(changed, changed+unchanged) || changed >= 2 && unchanged == 0
}

// endAdoptedHolds takes back the holds of the first changes of an outage, which looked manual.
func (d *outageDetector) endAdoptedHolds() {
	d.queue.Propose(&state.Note{
		Kind: protocol.EventAlert, Code: protocol.EventPowerOutage,
		Message: "several hosts changed power together, as in a power cut, so none is held",
	})
	for _, change := range d.recent {
		if change.adopt {
			change.host.Propose(&state.EndHold{Host: change.host.Name, Adopted: true})
		}
	}
}

func (d *outageDetector) remove(h *Host) {
	d.recent = slices.DeleteFunc(d.recent, func(change unexpectedPowerChange) bool { return change.host == h })
}
