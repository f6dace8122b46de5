package simhost

import (
	"bytes"
	"fmt"
	"net"
	"net/netip"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

// listenForWakes stands in for the site's broadcast domain: every agent relays magic packets to one loopback port, and
// each packet is offered to every sleeping network card.
func (s *Site) listenForWakes() error {
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(loopback, 0)))
	if err != nil {
		return fmt.Errorf("listen for Wake-on-LAN: %w", err)
	}
	s.closers = append(s.closers, conn.Close)
	patterns := map[*host][]byte{}
	for _, h := range s.hosts {
		h.system.config.WakeAddress = conn.LocalAddr().String()
		if h.BMC != fleet.WakeOnLAN {
			continue
		}
		mac, err := net.ParseMAC(h.system.config.Emulated.MAC)
		if err != nil {
			return err
		}
		h.control = protocol.PowerControl{Driver: protocol.WakeOnLAN}
		patterns[h] = append(bytes.Repeat([]byte{0xff}, 6), bytes.Repeat(mac, 16)...)
	}
	go func() {
		for packet := make([]byte, 1500); ; {
			size, err := conn.Read(packet)
			if err != nil {
				return
			}
			for h, pattern := range patterns {
				if bytes.Contains(packet[:size], pattern) {
					h.machine.On()
				}
			}
		}
	}()
	return nil
}
