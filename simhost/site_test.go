package simhost

import (
	"context"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	drivers "github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/bmc/wol"
	"github.com/heporcloud/hepor/internal/child"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
)

const testFleet = `
defaults: {cores: 4, mhz: 2000, memory: 4GiB, watts: [50, 150], off_watts: 4}
hosts:
  - {name: rack}
  - {name: sled, count: 2, bmc: chassis}
  - {name: old, bmc: ipmi}
  - {name: desk, count: 2, bmc: wol}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testConfig has a stand-in for the agent, and a folder whose path is too long for a socket.
func testConfig(t *testing.T) Config {
	described, err := fleet.Parse("fleet", []byte(testFleet))
	must(t, err)
	hosts, err := described.Hosts(1)
	must(t, err)
	return Config{
		Dir: filepath.Join(t.TempDir(), strings.Repeat("deep", 30)), Hosts: hosts,
		Agent: []string{"sh", "-c", "exec sleep 600"}, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
}

func startSite(t *testing.T) *Site {
	s, err := Start(testConfig(t))
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func (s *Site) driver(t *testing.T, name protocol.HostName) *drivers.Host {
	pool := drivers.NewPool(drivers.Options{})
	t.Cleanup(func() { pool.Close() })
	c := s.host(name).control
	driver, err := pool.Host(drivers.Target{
		URL: c.URL, System: c.System, Username: c.Username, Password: s.record.Password,
		Fingerprint: c.Fingerprint, Cipher: c.Cipher,
	})
	must(t, err)
	return driver
}

func (s *Site) awaitAgents(t *testing.T, want ...protocol.HostName) {
	t.Helper()
	testenv.Eventually(t, "agents run on exactly the hosts wanted", func() bool {
		return !slices.ContainsFunc(s.hosts, func(h *host) bool {
			_, err := os.Stat(h.system.path(child.PIDFile))
			return (err == nil) != slices.Contains(want, h.Name)
		})
	})
}

func TestEachKindOfBMCSwitchesOnlyItsOwnAgent(t *testing.T) {
	s := startSite(t)
	if s.host("sled-1").control.URL != s.host("sled-2").control.URL {
		t.Error("the sleds are not in one chassis")
	}
	for _, name := range []protocol.HostName{"rack-1", "sled-2", "old-1"} {
		driver, boots := s.driver(t, name), map[string]bool{}
		for _, off := range []func(context.Context) error{driver.Shutdown, driver.ForceOff} {
			must(t, driver.On(t.Context()))
			s.awaitAgents(t, name)
			boot, err := os.ReadFile(s.host(name).system.path(bootFile))
			must(t, err)
			boots[string(boot)] = true
			if reading, err := driver.Read(t.Context()); err != nil || reading.Watts == nil || *reading.Watts != 50 {
				t.Errorf("%s reads %+v, %v", name, reading, err)
			}
			must(t, off(t.Context()))
			s.awaitAgents(t)
			testenv.Eventually(t, "it is off", func() bool { return s.host(name).machine.Status().Power == protocol.PowerOff })
		}
		if len(boots) != 2 {
			t.Errorf("two boots of %s had the IDs %v", name, boots)
		}
	}
}

func TestAMagicPacketWakesTheHostWithItsAddress(t *testing.T) {
	s := startSite(t)
	config := s.host("desk-2").system.config
	mac, err := net.ParseMAC(config.Emulated.MAC)
	must(t, err)
	must(t, wol.Send(t.Context(), mac, netip.MustParseAddrPort(config.WakeAddress)))
	s.awaitAgents(t, "desk-2")
}

func TestASiteComesBackAtTheSameAddresses(t *testing.T) {
	config := testConfig(t)
	first, err := Start(config)
	must(t, err)
	if _, err := Start(config); err == nil || !strings.Contains(err.Error(), "running already") {
		t.Errorf("a second site in the folder: %v", err)
	}
	must(t, first.Close())
	second, err := Start(config)
	must(t, err)
	defer second.Close()
	for i, h := range second.hosts {
		if was := first.hosts[i]; h.control != was.control || *h.system.config.Emulated != *was.system.config.Emulated {
			t.Errorf("%+v has become %+v", was.control, h.control)
		}
	}
}

func TestFaultsAreListedUntilCleared(t *testing.T) {
	s := startSite(t)
	apply := func(change Change, want string) {
		t.Helper()
		hosts, err := Apply(t.Context(), s.config.Dir, change)
		must(t, err)
		var got []string
		for _, h := range hosts {
			for _, fault := range h.Faults {
				got = append(got, string(h.Name)+":"+fault)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("after %+v: got %q, want %q", change, got, want)
		}
	}
	sled := []protocol.HostName{"sled-1"}
	for _, wrong := range []Change{
		{}, {Fault: "gremlins"}, {Fault: "login", Amount: "2"}, {Fault: "slow-boot", Amount: "soon"},
		{Fault: "login", Hosts: []protocol.HostName{"rack-1", "rack-9"}},
		{Fault: "bmc-hang", Hosts: []protocol.HostName{"rack-1", "desk-1"}},
	} {
		if _, err := Apply(t.Context(), s.config.Dir, wrong); err == nil {
			t.Errorf("%+v was accepted", wrong)
		}
	}
	apply(Change{Fault: "Slow_Boot", Amount: "1m", Hosts: sled}, "sled-1:slow-boot")
	apply(Change{Fault: "bmc-hang", Hosts: sled}, "sled-1:slow-boot sled-1:bmc-hang sled-2:bmc-hang")
	apply(Change{Clear: true, Hosts: sled}, "")
}

func TestPowerLossSilencesTheBMCAndLeavesHostsOff(t *testing.T) {
	s := startSite(t)
	s.host("rack-1").machine.StartOn()
	s.awaitAgents(t, "rack-1")
	must(t, s.apply(Change{Fault: "power-loss"}))
	s.awaitAgents(t)
	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if power, err := s.driver(t, "rack-1").Power(brief); err == nil {
		t.Errorf("a BMC without mains power says %s", power)
	}
	must(t, s.apply(Change{Fault: "power-loss", Clear: true}))
	if power, err := s.driver(t, "rack-1").Power(t.Context()); err != nil || power != protocol.PowerOff {
		t.Errorf("got %s, %v", power, err)
	}
}
