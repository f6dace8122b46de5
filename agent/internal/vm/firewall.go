package vm

import (
	"fmt"
	"math"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// MaxLoopbackPorts is how many of the host's loopback ports can be opened to guests.
const MaxLoopbackPorts = 64

// QEMU's user-mode network has these addresses on every host. It turns the gateway and the broadcast address into the
// host's loopback, and the name server into the host's own, on port 53.
const (
	guestSubnet = 0x0a000200 // 10.0.2.0/24
	gateway     = guestSubnet + 2
	nameServer  = guestSubnet + 3
	broadcast   = 0xffffffff
)

// nameServer6 is fec0::3.
var nameServer6 = [4]uint32{0xfec00000, 0, 0, 3}

const (
	dnsPort  = 53
	dhcpPort = 67
	tcpSYN   = 0x02
	tcpACK   = 0x10
)

// program is classic BPF over an Ethernet frame. One that reads past the frame's end drops it.
type program []unix.SockFilter

var (
	accept = program{{Code: unix.BPF_RET | unix.BPF_K, K: math.MaxUint32}}
	drop   = program{{Code: unix.BPF_RET | unix.BPF_K}}
)

// field is a program that loads a part of the frame.
type field program

const ethernetHeader = 14

// inPacket is at an offset from the start of the IP header.
func inPacket(size uint16, offset uint32) field {
	return field{{Code: unix.BPF_LD | unix.BPF_ABS | size, K: ethernetHeader + offset}}
}

// inPayload is at an offset from the end of the IPv4 header, whose length varies.
func inPayload(size uint16, offset uint32) field {
	return field{
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH, K: ethernetHeader},
		{Code: unix.BPF_LD | unix.BPF_IND | size, K: ethernetHeader + offset},
	}
}

func (f field) masked(mask uint32) field {
	return slices.Concat(f, field{{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}})
}

// in runs the steps if the field has one of at most 255 values. What follows runs unless a step accepts or drops.
func (f field) in(values []uint32, steps ...program) program {
	code, body := program(slices.Clone(f)), slices.Concat(steps...)
	for i, value := range values {
		toBody := uint8(len(values) - i)
		code = append(code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: toBody})
	}
	return slices.Concat(code, program{{Code: unix.BPF_JMP | unix.BPF_JA, K: uint32(len(body))}}, body)
}

func (f field) is(value uint32, steps ...program) program { return f.in([]uint32{value}, steps...) }

// firewall passes the frames of a guest, but for those that QEMU would deliver to the host's loopback.
func firewall(loopbackPorts []uint16) program {
	etherType := field{{Code: unix.BPF_LD | unix.BPF_ABS | unix.BPF_H, K: ethernetHeader - 2}}
	return slices.Concat(
		etherType.is(unix.ETH_P_ARP, accept),
		etherType.is(unix.ETH_P_IP, ipv4Rules(loopbackPorts)),
		etherType.is(unix.ETH_P_IPV6, ipv6Rules()),
		drop)
}

func ipv4Rules(loopbackPorts []uint16) program {
	fragment, transport := inPacket(unix.BPF_H, 6).masked(0x3fff), inPacket(unix.BPF_B, 9)
	destination := inPacket(unix.BPF_W, 16)
	port, flags := inPayload(unix.BPF_H, 2), inPayload(unix.BPF_B, 13)
	var open []uint32
	for _, number := range loopbackPorts {
		open = append(open, uint32(number))
	}
	return slices.Concat(
		// A fragment need not hold its packet's ports and flags, so it gets none of these exceptions.
		fragment.is(0,
			destination.in([]uint32{gateway, nameServer}, transport.is(unix.IPPROTO_ICMP, accept)),
			destination.in([]uint32{gateway, broadcast}, transport.is(unix.IPPROTO_UDP, port.is(dhcpPort, accept))),
			destination.is(nameServer, transport.in([]uint32{unix.IPPROTO_UDP, unix.IPPROTO_TCP}, port.is(dnsPort, accept))),
			// A client on the host itself reaches a forwarded port from the gateway. Only a bare SYN opens a connection.
			destination.is(gateway, transport.is(unix.IPPROTO_TCP,
				flags.masked(tcpSYN|tcpACK).in([]uint32{0, tcpACK, tcpSYN | tcpACK}, accept), port.in(open, accept)))),
		destination.masked(0xffffff00).is(guestSubnet, drop),
		// Linux takes 0.0.0.0 for loopback too.
		destination.masked(0xff000000).in([]uint32{0, 127 << 24}, drop),
		destination.masked(0xf0000000).is(224<<24, drop),
		destination.is(broadcast, drop),
		accept)
}

func ipv6Rules() program {
	const header = 40
	transport := inPacket(unix.BPF_B, 6)
	destination := func(word int) field { return inPacket(unix.BPF_W, 24+4*uint32(word)) }
	dns := transport.in([]uint32{unix.IPPROTO_UDP, unix.IPPROTO_TCP}, inPacket(unix.BPF_H, header+2).is(dnsPort, accept))
	for word, value := range nameServer6 {
		dns = destination(word).is(value, dns)
	}
	return slices.Concat(
		transport.is(unix.IPPROTO_ICMPV6, accept), // It finds neighbours and routers, and reaches no service.
		dns,
		destination(0).masked(0xe0000000).is(0x20000000, accept), // global, 2000::/3
		destination(0).masked(0xfe000000).is(0xfc000000, accept), // unique local, fc00::/7
		drop)
}

// filteredLink returns the two ends of a link that carries one frame in each datagram. The kernel runs the firewall on
// what the guest's end sends, so that needs no rights, and no process stands between the two.
func filteredLink(loopbackPorts []uint16) (guest, network *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("make the guest's network link: %w", err)
	}
	guest, network = os.NewFile(uintptr(pair[0]), "guest"), os.NewFile(uintptr(pair[1]), "network")
	rules := firewall(loopbackPorts)
	filter := unix.SockFprog{Len: uint16(len(rules)), Filter: &rules[0]}
	if err := unix.SetsockoptSockFprog(pair[1], unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &filter); err != nil {
		_, _ = guest.Close(), network.Close()
		return nil, nil, fmt.Errorf("set up the guest's firewall: %w", err)
	}
	return guest, network, nil
}
