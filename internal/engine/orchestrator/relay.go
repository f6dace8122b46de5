package orchestrator

import (
	"net/netip"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// relays groups the hosts of each subnet on which some host is woken by Wake-on-LAN.
type relays struct {
	bySubnet map[netip.Prefix][]*Host
	stale    bool
}

func (o *Orchestrator) neighbours(h *Host) []*Host {
	r := &o.relays
	if r.stale || r.bySubnet == nil {
		r.bySubnet, r.stale = map[netip.Prefix][]*Host{}, false
		for _, other := range o.hosts {
			if other.byWakeOnLAN() && other.Facts.Subnet.IsValid() {
				r.bySubnet[other.Facts.Subnet.Masked()] = nil
			}
		}
		for _, other := range o.hosts {
			if group, listed := r.bySubnet[other.Facts.Subnet.Masked()]; listed {
				r.bySubnet[other.Facts.Subnet.Masked()] = append(group, other)
			}
		}
	}
	if len(r.bySubnet) == 0 {
		return nil
	}
	return r.bySubnet[h.Facts.Subnet.Masked()]
}

func (h *Host) byWakeOnLAN() bool { return h.Config.Control.Driver == protocol.WakeOnLAN }

func (h *Host) canRelay() bool {
	return h.Power == protocol.PowerOn && h.live() && h.Intent == nil && !h.leaving
}

// relay returns an awake host that can send h its Wake-on-LAN packet, or nil. Each try takes the next.
func (o *Orchestrator) relay(h *Host) *Host {
	if !h.byWakeOnLAN() {
		return nil
	}
	group, first := o.neighbours(h), 0
	if h.Intent != nil {
		first = h.Intent.Tries - 1
	}
	for i := range group {
		if other := group[(first+i)%len(group)]; other != h && other.canRelay() {
			return other
		}
	}
	return nil
}

// lastRelay reports whether a sleep of h would leave some host, perhaps h itself, with nobody to wake it.
func (o *Orchestrator) lastRelay(h *Host) bool {
	group := o.neighbours(h)
	if slices.ContainsFunc(group, func(other *Host) bool { return other != h && other.canRelay() }) {
		return false
	}
	return h.byWakeOnLAN() || slices.ContainsFunc(group, func(other *Host) bool {
		return other.byWakeOnLAN() && !other.canRelay()
	})
}

// tellNeighbours has the hosts that count on h, or on which it could count, looked at again when that changes.
func (o *Orchestrator) tellNeighbours(h *Host) {
	if h.relaying == h.canRelay() {
		return
	}
	h.relaying = !h.relaying
	for _, other := range o.neighbours(h) {
		if other != h {
			o.touch(other)
		}
	}
}
