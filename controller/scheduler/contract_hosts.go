package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
)

// keepHosts has each host with bookings kept on or woken for the first of them, and moves the bookings of hosts that
// have become ineligible or are due for maintenance.
func (b *booker) keepHosts() {
	b.bookings.pruneHosts()
	inspect, bootDelay := false, b.bookings.bootDelay(b.state.Settings.BootsAtOnce)
	for _, n := range b.bookings.hosts { // a booking that is moved here adds its host, for the next round
		calendar := n.Calendar()
		if len(calendar) == 0 {
			continue
		}
		first := calendar[0]
		b.fleet.MarkNeeded(n, first.At)
		if n.Wakeable() {
			b.wakeForBooking(n, first, bootDelay)
		}
		h := b.bookings.byHost.Of(n)
		closing := n.Offer.Closes != 0 && n.Offer.Closes < calendar[len(calendar)-1].At
		if n.Offer.Ineligible == "" && !closing {
			h.inspectAt = 0
			continue
		}
		if b.round.Now >= h.inspectAt {
			h.inspectAt, inspect = b.round.Now.Add(inspectEvery), true
		}
		b.round.againAt(h.inspectAt)
	}
	if inspect {
		b.replaceLostSlots()
	}
}

// wakeForBooking asks for a host in time for its first booking, even if other boots delay its own by bootDelay.
func (b *booker) wakeForBooking(n *Node, first state.Step, bootDelay time.Duration) {
	if at := wakeTime(n, first.At.Add(-bootDelay)); at > b.round.Now {
		// bootDelay counts only the bookings that are near, so look again by the time that all hosts could be booting.
		waves := len(b.bookings.hosts) / b.state.Settings.BootsAtOnce
		if look := wakeTime(n, first.At.Add(-saturate.Mul(n.BootTime(), int64(waves)))); look > b.round.Now {
			at = min(at, look)
		}
		b.round.againAt(at)
		return
	}
	if b.avoidBoot(n, first.At) {
		return
	}
	booked := b.bookings.booked
	at := slices.IndexFunc(booked, func(j *queuedJob) bool { return !b.rebooked(j) && j.bookedOn(n) })
	if at >= 0 && b.ledger.Admit(n, first.Held.CPU) {
		b.planner.wake(n, booked[at], first.At.Add(-bootDelay))
	}
}

// rebooked reports whether the round has proposed another slot for a job, so that its record is out of date.
func (b *booker) rebooked(j *queuedJob) bool { return j.rebookedIn == b.round.Round }

// replaceLostSlots finds other slots for the future bookings whose hosts cannot take them. One for which there is none
// stays, since its host may yet recover.
func (b *booker) replaceLostSlots() {
	tried := 0
	for _, j := range b.bookings.booked {
		if j.due() <= b.round.Now || b.rebooked(j) {
			continue
		}
		cause := b.slotLost(j)
		if cause == "" {
			continue
		}
		if slot := b.replacement(j); slot != nil {
			b.rebook(j, slot, cause)
		}
		tried++
		if tried == maxBookings(len(b.fleet.Nodes)) {
			return
		}
	}
}
