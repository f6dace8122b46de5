// Package wol wakes machines by Wake-on-LAN. It uses the standard library alone, so that the agent can link it.
package wol

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
)

const (
	macLength = 6
	// copies makes up for lost datagrams, since nothing acknowledges them.
	copies = 3
)

// Send sends the magic packet for mac over UDP, as a rule to port 9 of the broadcast address of the machine's subnet.
// Success means only that the packet left.
func Send(ctx context.Context, mac net.HardwareAddr, to netip.AddrPort) error {
	if len(mac) != macLength {
		return fmt.Errorf("wake %q: Wake-on-LAN needs a MAC address of six bytes, such as 02:00:5e:10:00:01", mac)
	}
	if !to.IsValid() || to.Port() == 0 {
		return fmt.Errorf("wake %v: Wake-on-LAN needs an address and a port to send to", mac)
	}
	conn, err := new(net.Dialer).DialUDP(ctx, "udp", netip.AddrPort{}, to)
	if err != nil {
		return fmt.Errorf("wake %v: %w", mac, err)
	}
	defer conn.Close()
	packet := append(bytes.Repeat([]byte{0xff}, macLength), bytes.Repeat(mac, 16)...)
	if _, err := conn.Write(packet); err != nil {
		return fmt.Errorf("wake %v: %w", mac, err)
	}
	for range copies - 1 {
		_, _ = conn.Write(packet) // A machine that is already awake answers the first with "port unreachable".
	}
	return nil
}

// Broadcast returns the discard port at an IPv4 subnet's broadcast address, or nothing.
func Broadcast(subnet netip.Prefix) netip.AddrPort {
	const discard = 9
	if !subnet.IsValid() || !subnet.Addr().Is4() {
		return netip.AddrPort{}
	}
	address := subnet.Addr().As4()
	binary.BigEndian.PutUint32(address[:], binary.BigEndian.Uint32(address[:])|^uint32(0)>>subnet.Bits())
	return netip.AddrPortFrom(netip.AddrFrom4(address), discard)
}
