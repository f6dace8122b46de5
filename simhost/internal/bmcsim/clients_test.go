package bmcsim_test

import (
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// client runs a program that shares no code with Hepor, and checks that its output holds want, however it is spaced.
func client(t *testing.T, program string, options ...string) func(arguments, want string) {
	t.Helper()
	path := testenv.Program(t, program)
	return func(arguments, want string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), path, slices.Concat(options, strings.Fields(arguments))...)
		command.Env = append(command.Environ(), "no_proxy=127.0.0.1")
		output, err := command.CombinedOutput()
		if err != nil || !strings.Contains(strings.Join(strings.Fields(string(output)), " "), want) {
			t.Fatalf("%s %s: want %q: %v\n%s", program, arguments, want, err, output)
		}
	}
}

func (r rig) address(t *testing.T) *url.URL {
	t.Helper()
	address, err := url.Parse(r.target.URL)
	must(t, err)
	return address
}

func TestIpmitool(t *testing.T) {
	t.Parallel()
	for _, cipher := range []int{3, 17} {
		r := ipmiRig(t, cipher)
		run := client(t, "ipmitool", "-I", "lanplus", "-H", "127.0.0.1", "-p", r.address(t).Port(),
			"-U", account.Username, "-P", account.Password, "-C", strconv.Itoa(cipher))
		run("power status", "Chassis Power is off")
		run("power on", "Up/On")
		run("power status", "Chassis Power is on")
		run("dcmi power reading", "Instantaneous power reading: 137 Watts")
		run("sdr list", "CPU Temp | 54 degrees C | ok Fan | 3000 RPM | ok")
		run("dcmi power set_limit limit 120", "Power Limit: 120 Watts")
		run("dcmi power activate", "successfully activated")
		if limit := r.Status().Cap; limit != 120 {
			t.Errorf("the cap is %v", limit)
		}
		run("power soft", "Soft")
		r.expect(t, protocol.PowerStopping)
		run("power off", "Down/Off")
		r.expect(t, protocol.PowerOff)
	}
}

func TestRedfishtool(t *testing.T) {
	t.Parallel()
	for auth, r := range map[string]rig{"Session": rackRig(t), "Basic": chassisRig(t)} {
		run := client(t, "redfishtool", "-r", r.address(t).Host, "-S", "Never", "-A", auth,
			"-u", account.Username, "-p", account.Password)
		run("Systems -I "+r.target.System+" reset On", "")
		r.expect(t, protocol.PowerBooting)
		run("Systems -I "+r.target.System+" get", `"PowerState": "PoweringOn"`)
		if auth == "Session" {
			run("Chassis -1 getPowerReading consumed", `"PowerConsumedWatts": 137`)
		}
		if open := r.bmc.Sessions(); open != 0 {
			t.Errorf("%d sessions are left", open)
		}
	}
}

const sushyScript = `
import sys, sushy
url, name, user, password = sys.argv[1:]
login = sushy.auth.SessionAuth(user, password)
service = sushy.Sushy(url + "/redfish/v1", auth=login)
system = next(s for s in service.get_system_collection().get_members() if s.identity == name)
before = system.power_state
system.reset_system(sushy.RESET_ON)
system.refresh()
print(before.value, system.power_state.value, system.chassis[0].identity)
login.close()
`

func TestSushy(t *testing.T) {
	t.Parallel()
	const python = "/usr/bin/python3"
	if exec.CommandContext(t.Context(), python, "-c", "import sushy").Run() != nil {
		testenv.Missing(t, "python3-sushy")
	}
	for _, r := range []rig{rackRig(t), chassisRig(t)} {
		run := client(t, python, "-c", sushyScript, r.target.URL, r.target.System, account.Username, account.Password)
		run("", "Off PoweringOn "+r.target.System)
		r.expect(t, protocol.PowerBooting)
		if open := r.bmc.Sessions(); open != 0 {
			t.Errorf("%d sessions are left", open)
		}
	}
}
