package bmc_test

import (
	"errors"
	"os/exec"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/internal/testenv/ipmisim"
	"github.com/heporcloud/hepor/protocol"
)

func startSim(t *testing.T) (*ipmisim.Sim, bmc.Target) {
	t.Helper()
	sim := ipmisim.Start(t, func() *exec.Cmd { return exec.CommandContext(t.Context(), "sleep", "600") })
	return sim, bmc.Target{URL: sim.URL, Username: ipmisim.Username, Password: ipmisim.Password}
}

func TestIPMISimSwitchesAProcessAndReadsWatts(t *testing.T) {
	t.Parallel()
	sim, target := startSim(t)
	host := open(t, target)
	await := func(want protocol.Power) {
		t.Helper()
		testenv.Eventually(t, "the host is "+string(want), func() bool { return read(t, host).Power == want })
	}
	if got := read(t, host); got.Power != protocol.PowerOff || got.Watts != nil || got.CanCap {
		t.Fatalf("at first: %s", show(got))
	}
	for name, stop := range map[string]func() error{
		"Shutdown": func() error { return host.Shutdown(t.Context()) },
		"ForceOff": func() error { return host.ForceOff(t.Context()) },
	} {
		must(t, host.On(t.Context()))
		await(protocol.PowerOn)
		pid := sim.PID()
		if pid == 0 || syscall.Kill(pid, 0) != nil {
			t.Fatalf("the host reads on, but process %d does not run", pid)
		}
		must(t, stop())
		await(protocol.PowerOff)
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("the process outlived %s", name)
		}
	}
	for _, watts := range []protocol.Watts{148, 412} {
		sim.SetWatts(t, watts)
		testenv.Eventually(t, "the sensor reads "+watts.String(), func() bool {
			got := read(t, host).Watts
			return got != nil && *got == watts
		})
	}
	if err := host.SetCap(t.Context(), 200); !errors.Is(err, bmc.ErrUnsupported) {
		t.Errorf("a cap without DCMI: %v", err)
	}
}

func TestIPMISimGetsCipher3(t *testing.T) {
	t.Parallel()
	_, target := startSim(t)
	report, err := bmc.Probe(t.Context(), target)
	if err != nil || report.Cipher != 3 || len(report.Systems) != 1 || report.Systems[0].Power != protocol.PowerOff {
		t.Errorf("probe: %s, %v", show(report), err)
	}
	report, err = bmc.Probe(t.Context(), bmc.Target{URL: target.URL})
	if err != nil || !report.LoginNeeded || len(report.Systems) != 0 {
		t.Errorf("probe without credentials: %s, %v", show(report), err)
	}
}

func TestIPMISimRefusesAWrongLogin(t *testing.T) {
	t.Parallel()
	_, target := startSim(t)
	wrongPassword, wrongUser := target, target
	wrongPassword.Password, wrongUser.Username = "wrong", "nobody"
	for _, wrong := range []bmc.Target{wrongPassword, wrongUser} {
		power, err := open(t, wrong).Power(t.Context())
		if power != protocol.PowerUnknown || !errors.Is(err, bmc.ErrRefused) {
			t.Errorf("as %s: %s, %v", wrong.Username, power, err)
		}
	}
}
