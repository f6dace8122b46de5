package orchestrator

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// subnet is the hosts that can send each other a Wake-on-LAN packet.
type subnet struct {
	prefix netip.Prefix
	// hosts are in the order in which they were added.
	hosts []*Host
	// dependent counts those that are woken by Wake-on-LAN, and relays those that could wake another.
	dependent, relays int
}

// membership is a host's subnet, or nil, and how it is counted there.
type membership struct {
	subnet              *subnet
	dependent, relaying bool
}

// joinSubnet follows a change of a host's address or driver.
func (o *Orchestrator) joinSubnet(h *Host) {
	prefix := h.Facts.Subnet.Masked()
	if h.subnet != nil && h.subnet.prefix != prefix {
		o.leaveSubnet(h)
	}
	if !prefix.IsValid() {
		return
	}
	if h.subnet == nil {
		s := cmp.Or(o.subnets[prefix], &subnet{prefix: prefix})
		at, _ := slices.BinarySearchFunc(s.hosts, h, func(a, b *Host) int { return a.order - b.order })
		s.hosts, o.subnets[prefix], h.subnet = slices.Insert(s.hosts, at, h), s, s
	}
	recount(&h.subnet.dependent, &h.dependent, h.byWakeOnLAN())
}

func (o *Orchestrator) leaveSubnet(h *Host) {
	s := h.subnet
	if s == nil {
		return
	}
	o.tellNeighbours(h)
	recount(&s.relays, &h.relaying, false)
	recount(&s.dependent, &h.dependent, false)
	s.hosts, h.subnet = slices.DeleteFunc(s.hosts, func(other *Host) bool { return other == h }), nil
	if len(s.hosts) == 0 {
		delete(o.subnets, s.prefix)
	}
}

// neighbours returns the hosts of h's subnet, h among them, if any there is woken by Wake-on-LAN.
func (h *Host) neighbours() []*Host {
	if h.subnet == nil || h.subnet.dependent == 0 {
		return nil
	}
	return h.subnet.hosts
}

func (h *Host) byWakeOnLAN() bool { return h.Config.Control.Driver == protocol.WakeOnLAN }

func (h *Host) canRelay() bool {
	return h.Power == protocol.PowerOn && h.live() && h.Intent == nil && !h.leaving
}

// relay returns an awake host that can send h its Wake-on-LAN packet, or nil. Each try takes the next.
func (h *Host) relay() *Host {
	if !h.byWakeOnLAN() {
		return nil
	}
	group, first := h.neighbours(), 0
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
func (h *Host) lastRelay() bool {
	group := h.neighbours()
	if slices.ContainsFunc(group, func(other *Host) bool { return other != h && other.canRelay() }) {
		return false
	}
	return h.byWakeOnLAN() || slices.ContainsFunc(group, func(other *Host) bool {
		return other.byWakeOnLAN() && !other.canRelay()
	})
}

// countRelay follows whether a host could wake another.
func (o *Orchestrator) countRelay(h *Host) {
	if h.subnet != nil && h.relaying != h.canRelay() {
		o.tellNeighbours(h)
		recount(&h.subnet.relays, &h.relaying, !h.relaying)
	}
}

// tellNeighbours has the hosts that count on h, or on which it could count, looked at again. With two relays besides
// h, each of them has one whatever becomes of h.
func (o *Orchestrator) tellNeighbours(h *Host) {
	others := h.subnet.relays
	if h.relaying {
		others--
	}
	if others >= 2 {
		return
	}
	for _, other := range h.neighbours() {
		if other != h {
			o.touch(other)
		}
	}
}
