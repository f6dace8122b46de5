package agent

import (
	"net"
	"net/netip"
	"slices"
)

// portAddress is where the ports of containers and VMs are opened. By default that is the one address at which
// discovery lists the host's replicas, so that a host's other networks see none of them.
func (a *agent) portAddress() netip.Addr {
	switch {
	case a.config.PortAddress != "":
		return netip.MustParseAddr(a.config.PortAddress).Unmap() // Config.complete has checked it.
	case a.config.Emulated != nil:
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return preferIPv4(*a.bus.local.Load())
}

// preferIPv4 returns an IPv4 address of the interface that has local, or else local. QEMU forwards only IPv4.
func preferIPv4(local netip.Addr) netip.Addr {
	if local.Is4() {
		return local
	}
	interfaces, _ := net.Interfaces() // Without them there is no better address.
	for _, card := range interfaces {
		listed, _ := card.Addrs()
		var addresses []netip.Addr
		for _, entry := range listed {
			if prefix, err := netip.ParsePrefix(entry.String()); err == nil {
				addresses = append(addresses, prefix.Addr())
			}
		}
		if at := slices.IndexFunc(addresses, netip.Addr.Is4); at >= 0 && slices.Contains(addresses, local.WithZone("")) {
			return addresses[at]
		}
	}
	return local
}
