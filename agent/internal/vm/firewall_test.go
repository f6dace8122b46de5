package vm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// packet is what a guest sends.
type packet struct {
	transport byte
	to        string
	flags     byte
	// options and fragment are those of an IPv4 header.
	options  int
	fragment uint16
}

func (p packet) frame() []byte {
	to, payload := netip.MustParseAddrPort(p.to), make([]byte, 20)
	binary.BigEndian.PutUint16(payload[2:], to.Port())
	payload[13] = p.flags
	etherType, header := uint16(unix.ETH_P_IPV6), make([]byte, 40)
	header[0], header[6] = 0x60, p.transport
	copy(header[24:], to.Addr().AsSlice())
	if to.Addr().Is4() {
		etherType, header = unix.ETH_P_IP, make([]byte, 20+4*p.options)
		header[0], header[9] = 0x45+byte(p.options), p.transport
		binary.BigEndian.PutUint16(header[6:], p.fragment)
		copy(header[16:], to.Addr().AsSlice())
	}
	return slices.Concat(binary.BigEndian.AppendUint16(make([]byte, 12), etherType), header, payload)
}

// The frames cross only the pair of sockets, on which the kernel runs the real filter.
func TestTheFirewallPassesAllButWhatWouldReachLoopback(t *testing.T) {
	var open []uint16
	for i := range uint16(MaxLoopbackPorts) {
		open = append(open, 3000+i)
	}
	guest, network, err := filteredLink(open)
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	defer network.Close()
	passes := func(frame []byte) bool {
		if _, err := guest.Write(frame); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 2048)
		n, _, err := unix.Recvfrom(int(network.Fd()), got, unix.MSG_DONTWAIT)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		if err != nil || !bytes.Equal(got[:n], frame) {
			t.Fatalf("%x arrived as %x: %v", frame, got[:max(n, 0)], err)
		}
		return true
	}
	const tcp, udp, moreFragments, dontFragment = unix.IPPROTO_TCP, unix.IPPROTO_UDP, 0x2000, 0x4000
	for to, want := range map[string]bool{
		"198.51.100.7:80": true, "10.0.3.2:80": true, "[2001:db8::1]:80": true, "[fd12::1]:80": true,
		"10.0.2.3:53": true, "[fec0::3]:53": true,
		"10.0.2.2:80": false, "10.0.2.2:53": false, "10.0.2.3:80": false, "10.0.2.4:80": false, "10.0.2.255:80": false,
		"127.0.0.1:80": false, "127.0.0.53:53": false, "0.0.0.0:80": false, "255.255.255.255:80": false,
		"224.0.0.1:80": false, "[fec0::2]:80": false, "[fec0::2]:53": false, "[fec0::3]:80": false, "[::1]:80": false,
		"[::]:80": false, "[::ffff:127.0.0.1]:80": false, "[ff02::1]:80": false, "[fe80::2]:80": false,
	} {
		for _, p := range []packet{
			{transport: tcp, to: to, flags: tcpSYN, fragment: dontFragment}, {transport: udp, to: to},
			{transport: tcp, to: to, flags: tcpSYN, options: 3},
		} {
			if passes(p.frame()) != want {
				t.Errorf("%+v: want passed to be %v", p, want)
			}
		}
	}
	for p, want := range map[packet]bool{
		{transport: udp, to: "255.255.255.255:67"}:                                      true,
		{transport: udp, to: "10.0.2.2:67"}:                                             true,
		{transport: unix.IPPROTO_ICMP, to: "10.0.2.2:0"}:                                true,
		{transport: unix.IPPROTO_ICMPV6, to: "[ff02::2]:0"}:                             true,
		{transport: tcp, to: "10.0.2.2:40000", flags: tcpSYN | tcpACK}:                  true,
		{transport: tcp, to: "10.0.2.2:40000", flags: tcpACK}:                           true,
		{transport: tcp, to: "10.0.2.2:3000", flags: tcpSYN}:                            true,
		{transport: tcp, to: "10.0.2.2:3063", flags: tcpSYN}:                            true,
		{transport: udp, to: "198.51.100.7:80", fragment: moreFragments}:                true,
		{transport: tcp, to: "10.0.2.2:3064", flags: tcpSYN}:                            false,
		{transport: udp, to: "10.0.2.2:3000"}:                                           false,
		{transport: tcp, to: "10.0.2.2:67", flags: tcpSYN}:                              false,
		{transport: tcp, to: "10.0.2.2:80", flags: tcpACK, fragment: moreFragments}:     false,
		{transport: tcp, to: "10.0.2.2:80", flags: tcpACK, fragment: dontFragment | 10}: false,
	} {
		if passes(p.frame()) != want {
			t.Errorf("%+v: want passed to be %v", p, want)
		}
	}
	other := func(etherType uint16) []byte {
		return append(binary.BigEndian.AppendUint16(make([]byte, 12), etherType), make([]byte, 46)...)
	}
	if !passes(other(unix.ETH_P_ARP)) || passes(other(unix.ETH_P_8021Q)) || passes(other(unix.ETH_P_IP)[:20]) {
		t.Error("want ARP to pass, and neither an unknown nor a cut frame")
	}
}
