package ipmi

import (
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/bmc/internal/driver"
	"github.com/heporcloud/hepor/internal/testenv/ipmisim"
)

// relay passes one client's datagrams on to a BMC, and reports the authentication algorithm of each session proposed.
func relay(t *testing.T, bmcAddress string) (address string, proposed <-chan byte) {
	t.Helper()
	bmc, err := net.ResolveUDPAddr("udp", bmcAddress)
	if err != nil {
		t.Fatal(err)
	}
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: bmc.IP})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	algorithms := make(chan byte, 100)
	go func() {
		const payloadTypeAt, openSession, algorithmAt = 5, 0x10, 28
		var client *net.UDPAddr
		for datagram := make([]byte, 1500); ; {
			size, from, err := conn.ReadFromUDP(datagram)
			if err != nil {
				return
			}
			to := client
			if from.Port != bmc.Port {
				client, to = from, bmc
			}
			if to == bmc && size > algorithmAt && datagram[payloadTypeAt] == openSession {
				algorithms <- datagram[algorithmAt]
			}
			_, _ = conn.WriteToUDP(datagram[:size], to)
		}
	}()
	return conn.LocalAddr().String(), algorithms
}

func TestTheCipherIsFoundOnceAndNeverZero(t *testing.T) {
	const ofSuite17, ofSuite3 = 3, 1
	sim := ipmisim.Start(t, func() *exec.Cmd { return exec.CommandContext(t.Context(), "true") })
	address, proposed := relay(t, strings.TrimPrefix(sim.URL, "ipmi://"))
	d := New(driver.Config{Address: address, Username: ipmisim.Username, Password: ipmisim.Password, Timeout: time.Minute})
	for _, want := range [][]byte{{ofSuite17, ofSuite3}, {ofSuite3}} {
		if _, err := d.Power(t.Context(), ""); err != nil {
			t.Fatal(err)
		}
		if err := d.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		var got []byte
		for len(proposed) > 0 {
			got = append(got, <-proposed)
		}
		got = slices.Compact(got)
		if !slices.Equal(got, want) {
			t.Errorf("proposed the algorithms %v, want %v", got, want)
		}
	}
}
