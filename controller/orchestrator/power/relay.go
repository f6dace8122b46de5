package power

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// subnets groups the hosts that can send each other a Wake-on-LAN packet. A host that is woken in that way needs an
// awake host on its subnet, its relay, so the last possible relay of a subnet stays on.
type subnets map[netip.Prefix]*subnet

type subnet struct {
	prefix netip.Prefix
	// hosts are in the order in which they were added to the manager.
	hosts []*Host
	// dependent counts those that are woken by Wake-on-LAN, and relays those that could wake another.
	dependent, relays int
}

// relayState is a host's subnet, or nil, and which of that subnet's counts include the host.
type relayState struct {
	subnet              *subnet
	dependent, relaying bool
}

// join follows a change of a host's address or power driver.
func (all subnets) join(h *Host) {
	prefix := h.Facts.Subnet.Masked()
	if h.relay.subnet != nil && h.relay.subnet.prefix != prefix {
		all.leave(h)
	}
	if !prefix.IsValid() {
		return
	}
	if h.relay.subnet == nil {
		s := cmp.Or(all[prefix], &subnet{prefix: prefix})
		at, _ := slices.BinarySearchFunc(s.hosts, h, func(a, b *Host) int { return a.Index() - b.Index() })
		s.hosts, all[prefix], h.relay.subnet = slices.Insert(s.hosts, at, h), s, s
	}
	recount(&h.relay.subnet.dependent, &h.relay.dependent, h.usesWakeOnLAN())
}

func (all subnets) leave(h *Host) {
	s := h.relay.subnet
	if s == nil {
		return
	}
	s.touchOthers(h)
	recount(&s.relays, &h.relay.relaying, false)
	recount(&s.dependent, &h.relay.dependent, false)
	s.hosts, h.relay.subnet = without(s.hosts, h), nil
	if len(s.hosts) == 0 {
		delete(all, s.prefix)
	}
}

// members returns the hosts of a subnet, which may be nil, if any of them is woken by Wake-on-LAN.
func (s *subnet) members() []*Host {
	if s == nil || s.dependent == 0 {
		return nil
	}
	return s.hosts
}

// touchOthers touches the hosts whose relay h may be, or which may be its relay. That is unnecessary with two relays
// besides h, since every host then has one whatever becomes of h.
func (s *subnet) touchOthers(h *Host) {
	others := s.relays
	if h.relay.relaying {
		others--
	}
	if others >= 2 {
		return
	}
	for _, other := range s.members() {
		if other != h {
			other.Touch()
		}
	}
}

func (h *Host) usesWakeOnLAN() bool { return h.Config.Control.Driver == protocol.WakeOnLAN }

func (h *Host) canRelay() bool {
	return h.Power == protocol.PowerOn && h.Live() && h.Intent == nil && !h.sleep.proposed
}

// countRelay follows whether h could wake another host.
func (h *Host) countRelay() {
	if s := h.relay.subnet; s != nil && h.relay.relaying != h.canRelay() {
		s.touchOthers(h)
		recount(&s.relays, &h.relay.relaying, !h.relay.relaying)
	}
}

// findRelay returns an awake host that can send h its Wake-on-LAN packet, or nil. Each try of a wake takes the next.
func (h *Host) findRelay() *Host {
	if !h.usesWakeOnLAN() {
		return nil
	}
	members, first := h.relay.subnet.members(), 0
	if h.Intent != nil {
		first = h.Intent.Tries - 1
	}
	for i := range members {
		if other := members[(first+i)%len(members)]; other != h && other.canRelay() {
			return other
		}
	}
	return nil
}

// isLastRelay reports whether a sleep of h would leave some host, perhaps h itself, with nobody to wake it.
func (h *Host) isLastRelay() bool {
	members := h.relay.subnet.members()
	if slices.ContainsFunc(members, func(other *Host) bool { return other != h && other.canRelay() }) {
		return false
	}
	return h.usesWakeOnLAN() || slices.ContainsFunc(members, func(other *Host) bool {
		return other.usesWakeOnLAN() && !other.canRelay()
	})
}
