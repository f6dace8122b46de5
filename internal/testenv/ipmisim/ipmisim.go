// Package ipmisim runs OpenIPMI's ipmi_sim on loopback as the BMC of a real process, so that tests meet an IPMI
// implementation that shares no code with Hepor's. It takes only cipher suite 3 and has no DCMI.
// Only tests may import it.
package ipmisim

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/renameio/v2"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// The simulator's one account.
const (
	Username = "operator"
	Password = "simulated"
)

// wattsPerStep scales the one-byte power sensor, which so reads up to 510 W.
const wattsPerStep = 2

const lanConfig = `name "sim"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 %d
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control "./chassis 0x20"
user 2 true %q %q admin 8 md5
`

// emulation makes a BMC with sensor 1 polling a file, and describes it in a full SDR record of 48 bytes and a name.
const emulation = `mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 100 0x0a
sensor_add 0x20 0 1 0x0b 0x01 poll 100 file "watts"
sensor_set_event_support 0x20 0 1 enable scanning per-state 000000000000000 000000000000000 000000000000000 \
  000000000000000
main_sdr_add 0x20 0 0 0x51 0x01 %d 0x20 0 1 0x07 1 0x7f 0x40 0x0b 0x01 0 0 0 0 0 0 0 0x06 0 0 %d 0 0 0 0 0 \
  0 0 0 0 0xff 0 0 0 0 0 0 0 0 0 0 0 0 %d %s
mc_enable 0x20
`

// Sim is a running ipmi_sim. Its host starts off.
type Sim struct {
	// URL is the BMC's, as bmc.Target takes it.
	URL  string
	dir  string
	host *host
}

// Start runs a simulator until the test ends. Powering its host on starts the command that boot returns; a graceful
// shutdown sends that SIGTERM, and powering off kills its process group.
func Start(tb testing.TB, boot func() *exec.Cmd) *Sim {
	tb.Helper()
	program, dir, port := testenv.Program(tb, "ipmi_sim"), tb.TempDir(), freePort(tb)
	s := &Sim{URL: fmt.Sprintf("ipmi://127.0.0.1:%d", port), dir: dir, host: serveHost(tb, dir, boot)}
	const name = "System Power"
	nameBytes := strings.Trim(fmt.Sprintf("%d", []byte(name)), "[]")
	write(tb, dir, "lan.conf", fmt.Sprintf(lanConfig, port, Username, Password))
	write(tb, dir, "sim.emu", fmt.Sprintf(emulation, 43+len(name), wattsPerStep, 0xc0+len(name), nameBytes))
	s.SetWatts(tb, 0)

	sim := exec.CommandContext(tb.Context(), program, "-c", "lan.conf", "-f", "sim.emu", "-s", dir, "-n")
	sim.Dir, sim.Stdout, sim.Stderr = dir, tb.Output(), tb.Output()
	if err := sim.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = sim.Wait() }) // The test's context has killed it.
	testenv.Eventually(tb, "ipmi_sim listens", func() bool {
		sockets, err := os.ReadFile("/proc/net/udp")
		return err == nil && strings.Contains(string(sockets), fmt.Sprintf(" 0100007F:%04X 00000000:0000", port))
	})
	return s
}

// SetWatts sets what the power sensor reads from its next poll on, rounded down to an even number.
func (s *Sim) SetWatts(tb testing.TB, watts protocol.Watts) {
	tb.Helper()
	write(tb, s.dir, "watts", fmt.Sprintln(int(watts/wattsPerStep)))
}

// PID returns the host's process, or 0 while it is off.
func (s *Sim) PID() int { return s.host.pid() }

func freePort(tb testing.TB) int {
	tb.Helper()
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		tb.Fatal(err)
	}
	defer conn.Close()
	address, _ := conn.LocalAddr().(*net.UDPAddr)
	return address.Port
}

func write(tb testing.TB, dir, name, content string) {
	tb.Helper()
	if err := renameio.WriteFile(filepath.Join(dir, name), []byte(content), 0o700); err != nil {
		tb.Fatal(err)
	}
}
