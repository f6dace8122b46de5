package fleet

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Calendar returns what bookings hold of the host, with the tentative changes.
func (n *Node) Calendar() state.Calendar {
	if n.hasTentative {
		return n.tentative
	}
	return n.Host.Booked()
}

// HasTentative reports whether the host's calendar has changes that are not committed.
func (n *Node) HasTentative() bool { return n.hasTentative }

// ReserveTentatively enters a booking that is about to be proposed into its hosts' calendars, until DropTentative.
func (f *Fleet) ReserveTentatively(slot *state.Booking) {
	f.changeTentatively(slot, state.Calendar.Plus)
}

// ReleaseTentatively takes a booking out of its hosts' calendars, until DropTentative.
func (f *Fleet) ReleaseTentatively(slot *state.Booking) {
	f.changeTentatively(slot, state.Calendar.Minus)
}

func (f *Fleet) changeTentatively(slot *state.Booking, change state.CalendarChange) {
	for _, seat := range slot.Seats {
		n := f.byName[seat.Host]
		if !n.hasTentative {
			n.tentative, n.hasTentative = append(n.tentative[:0], n.Host.Booked()...), true
			f.tentative = append(f.tentative, n)
		}
		n.tentative = change(n.tentative, slot.Start, slot.End, seat.Held)
	}
}

// DropTentative returns all calendars to those of the state.
func (f *Fleet) DropTentative() {
	for _, n := range f.tentative {
		n.hasTentative = false
	}
	f.tentative = f.tentative[:0]
}

// besideBookings returns what is left of the room at a start once the bookings until an end have theirs. A booking may
// count on tasks that end after that start, and so takes only what they do not free.
func (n *Node) besideBookings(room protocol.Resources, start, end state.Time) protocol.Resources {
	calendar, least := n.Calendar(), room
	for i, at := calendar.After(start), start; at < end; i++ {
		if left := room.Minus(calendar.Before(i)); minResources(left, least) != least {
			for _, o := range n.Occupancy {
				if o.End > start && o.End <= at {
					left = left.Plus(o.Held)
				}
			}
			least = minResources(left, least)
		}
		if i == len(calendar) || least.CPU <= 0 {
			break
		}
		at = calendar[i].At
	}
	return least
}

func minResources(a, b protocol.Resources) protocol.Resources {
	a.CPU, a.Memory = min(a.CPU, b.CPU), min(a.Memory, b.Memory)
	a.GPUs, a.FPGAs = min(a.GPUs, b.GPUs), min(a.FPGAs, b.FPGAs)
	return a
}

// eachBookingEnd calls note with the next few times at which bookings give room back, and with the last.
func (n *Node) eachBookingEnd(now state.Time, note func(state.Time)) {
	const few = 16
	calendar := n.Calendar()
	if len(calendar) == 0 {
		return
	}
	for i, left := calendar.After(now), few; i < len(calendar) && left > 0; i++ {
		if calendar[i].Held.CPU < calendar.Before(i).CPU {
			note(calendar[i].At)
			left--
		}
	}
	note(calendar[len(calendar)-1].At)
}
