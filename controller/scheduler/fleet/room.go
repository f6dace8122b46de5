package fleet

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Room returns what the host is expected to have free for all the time from start to end. It is nothing if the host
// cannot be up by the start.
func (n *Node) Room(start, end state.Time) protocol.Resources {
	if n.From > start {
		return protocol.Resources{}
	}
	return n.RoomOnceOn(start, end)
}

// RoomOnceOn is Room without regard to a boot.
func (n *Node) RoomOnceOn(start, end state.Time) protocol.Resources {
	room := n.free
	for i := range n.Occupancy {
		if n.Occupancy[i].End <= start {
			room = room.Plus(n.Occupancy[i].Held)
		}
	}
	unclaimed := room.CPU
	for i := range n.Claims {
		if claim := &n.Claims[i]; claim.Start < end && claim.End > start {
			room = room.Minus(claim.Held)
		}
	}
	if len(n.Calendar()) > 0 {
		return n.besideBookings(room, start, end)
	}
	if room.GPUs > 0 { // no claim counts on the cores that are kept for them
		room.CPU = max(room.CPU, min(unclaimed, n.KeptPerGPU*protocol.CPU(room.GPUs)))
	}
	return room
}

// Unclaimed returns what is free now, less all claims whatever their time.
func (n *Node) Unclaimed() protocol.Resources {
	room := n.free
	for i := range n.Claims {
		room = room.Minus(n.Claims[i].Held)
	}
	return room
}

// BusyUntil returns when the last of the work that is on the host by a time is expected to end.
func (n *Node) BusyUntil(at state.Time) state.Time {
	until := at
	for i := range n.Occupancy {
		until = max(until, n.Occupancy[i].End)
	}
	for i := range n.Claims {
		if n.Claims[i].Start <= at {
			until = max(until, n.Claims[i].End)
		}
	}
	return until
}

// EachRelease calls note with the times at which the host may gain room, in no order. Some may be past.
func (n *Node) EachRelease(now state.Time, note func(state.Time)) {
	note(n.From)
	n.eachBookingEnd(now, note)
	for i := range n.Occupancy {
		note(n.Occupancy[i].End)
	}
	for i := range n.Claims {
		note(n.Claims[i].End)
	}
}
