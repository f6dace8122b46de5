package agent

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/heporcloud/hepor/agent/internal/probe"
	"github.com/heporcloud/hepor/protocol"
)

// portAssigner chooses the addresses at which tasks are reached. It is safe for concurrent use.
type portAssigner struct {
	bus *bus
	// configured is Config.PortAddress.
	configured string
	emulated   bool
}

// assign gives a service's replica a free port, and returns the job with that port and its variables. It returns a
// batch job unchanged.
func (p *portAssigner) assign(r *runner, spec protocol.JobSpec) (protocol.JobSpec, error) {
	if spec.Service == nil {
		return spec, nil
	}
	port, err := probe.FreePort()
	if err != nil {
		return spec, err
	}
	// The replica is reached at outer, and listens at inner.
	outer := netip.AddrPortFrom(p.bus.localAddress(), port)
	forwarded := cmp.Or(r.Platform, protocol.Process) != protocol.Process
	if forwarded || p.configured != "" {
		outer = netip.AddrPortFrom(p.address(), port)
	}
	inner := outer
	if forwarded {
		inner = netip.AddrPortFrom(netip.IPv4Unspecified(), cmp.Or(spec.Service.Port, port))
		spec.Ports = []protocol.Port{{Host: port, Task: inner.Port()}}
	}
	if outer.Addr().IsUnspecified() {
		outer = netip.AddrPortFrom(p.bus.localAddress(), port)
	}
	r.replica.address, spec.Env = outer, withAddress(spec.Env, inner)
	return spec, nil
}

func withAddress(env map[string]string, address netip.AddrPort) map[string]string {
	all := map[string]string{}
	maps.Copy(all, env)
	port := strconv.Itoa(int(address.Port()))
	all["PORT"], all["HEPOR_PORT"], all["HEPOR_ADDRESS"] = port, port, address.Addr().String()
	return all
}

// address is where the ports of containers and VMs are opened. By default that is the one address at which
// discovery lists the host's replicas, so that a host's other networks see none of them.
func (p *portAssigner) address() netip.Addr {
	switch {
	case p.configured != "":
		return netip.MustParseAddr(p.configured).Unmap() // Config.complete has checked it.
	case p.emulated:
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return preferIPv4(p.bus.localAddress())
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
