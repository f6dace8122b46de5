package wol_test

import (
	"net"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc/wol"
)

func TestSend(t *testing.T) {
	card, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer card.Close()
	to := netip.MustParseAddrPort(card.LocalAddr().String())
	if err := wol.Send(t.Context(), net.HardwareAddr("too long"), to); err == nil {
		t.Error("an address of eight bytes was taken")
	}
	if err := wol.Send(t.Context(), net.HardwareAddr("abcdef"), to); err != nil {
		t.Fatal(err)
	}
	_ = card.SetReadDeadline(time.Now().Add(time.Minute))
	packet := make([]byte, 200)
	size, err := card.Read(packet)
	if want := "\xff\xff\xff\xff\xff\xff" + strings.Repeat("abcdef", 16); err != nil || string(packet[:size]) != want {
		t.Errorf("got %q, %v", packet[:size], err)
	}
}

func TestBroadcast(t *testing.T) {
	for subnet, want := range map[string]string{"192.0.2.64/26": "192.0.2.127:9", "2001:db8::/64": "invalid AddrPort"} {
		if got := wol.Broadcast(netip.MustParsePrefix(subnet)).String(); got != want {
			t.Errorf("%s gives %s, want %s", subnet, got, want)
		}
	}
	if got := wol.Broadcast(netip.PrefixFrom(netip.MustParseAddr("192.0.2.0"), 33)); got.IsValid() {
		t.Errorf("a prefix of 33 bits gives %s", got)
	}
}
