package agent_test

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func (m *machine) confirmed(intent protocol.IntentID) {
	m.t.Helper()
	m.until("the confirmation is as wanted", func() bool {
		return m.report.Obeyed == m.desired.Stamp && m.report.Confirmed == intent
	})
}

func TestSleepIsConfirmedRetractedAndCarriedOut(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.change(func(d *wire.Desired) { d.Sleep = 7 })
	m.confirmed(7)

	m.with(func() { m.unresponsive = true })
	m.end(syscall.SIGKILL)
	m.start()
	m.confirmed(7)
	m.with(func() { m.unresponsive = false })

	m.inject(core.Faults{
		Conditions: protocol.Conditions{Blockers: []protocol.Blocker{{Cause: "tmux", Owner: "ada"}}},
	})
	m.confirmed(0)
	m.change(func(d *wire.Desired) { d.Halt = wire.HaltShutdown })
	m.obeyed()
	m.awaitHeartbeats(3)
	m.inject(core.Faults{})
	if code := m.end(0); code != core.ExitShutdown {
		t.Errorf("the agent exited with %d", code)
	}
	m.confirmed(7)
}

func TestTheAgentLooksAfreshBeforeItConfirms(t *testing.T) {
	t.Parallel()
	m := running(t, func(m *machine) { m.desired.Config.Heartbeat = protocol.Duration(time.Hour) })
	m.inject(core.Faults{Conditions: protocol.Conditions{Foreign: protocol.Resources{CPU: protocol.Core}}})
	m.change(func(d *wire.Desired) { d.Sleep, d.Halt = 7, wire.HaltSuspend })
	m.until("the load is named", func() bool { return len(m.report.Conditions.Blockers) == 1 })
	m.confirmed(0)
	m.inject(core.Faults{})
	if code := m.end(0); code != core.ExitSuspend {
		t.Errorf("the agent exited with %d", code)
	}
}

func TestHaltRunsItsCommandAndAResumeIsANewBoot(t *testing.T) {
	t.Parallel()
	m := running(t, fakeSystem, func(m *machine) {
		m.write("root/sys/power/suspend_stats/success", "0")
		m.config.SuspendCommand = []string{"sh", "-c", "echo 1 >" + m.path("root/sys/power/suspend_stats/success")}
		m.config.ShutdownCommand = []string{"sh", "-c", "echo not allowed; exit 1"}
	})
	m.change(func(d *wire.Desired) { d.Sleep, d.Halt = 1, wire.HaltShutdown })
	m.until("the failure is a blocker", func() bool {
		blockers := m.report.Conditions.Blockers
		return len(blockers) == 1 && strings.Contains(blockers[0].Cause, "not allowed") && m.report.Confirmed == 0
	})

	m.with(func() { m.unresponsive = true })
	m.change(func(d *wire.Desired) { d.Sleep, d.Halt = 2, wire.HaltSuspend })
	m.until("the host reports a new boot", func() bool { return m.report.Boot == "kernel-1+1" && m.report.Confirmed == 0 })
}

func TestWakeRelay(t *testing.T) {
	t.Parallel()
	neighbour := must(net.ListenPacket("udp", "127.0.0.1:0"))
	defer neighbour.Close()
	m := running(t, func(m *machine) { m.config.WakeAddress = neighbour.LocalAddr().String() })
	send(m.leader, wire.TopicRelay, wire.WakeRelay{MAC: "not one"})
	send(m.leader, wire.TopicRelay, wire.WakeRelay{MAC: "02:00:5e:10:00:01"})
	m.check(neighbour.SetReadDeadline(time.Now().Add(time.Minute)))
	packet := make([]byte, 200)
	n, _, err := neighbour.ReadFrom(packet)
	if err != nil || bytes.Count(packet[:n], []byte{2, 0, 0x5e, 0x10, 0, 1}) != 16 {
		t.Errorf("got %x, %v", packet[:n], err)
	}
}

func TestWattsComeFromTheBestSource(t *testing.T) {
	t.Parallel()
	m := running(t, fakeSystem)
	shows := func(source protocol.WattsSource, least, most protocol.Watts, meanwhile func()) {
		t.Helper()
		m.until("the watts come from "+string(source), func() bool {
			meanwhile()
			return slices.ContainsFunc(m.stats[max(len(m.stats)-1, 0):], func(s protocol.Stats) bool {
				return s.WattsSource == source && s.Watts >= least && s.Watts <= most
			})
		})
	}
	shows(protocol.FromModel, 50, 150, func() {})
	if stats := m.awaitHeartbeats(1); stats.MemoryUsed == 0 || stats.DiskFree == 0 {
		t.Errorf("got %+v", stats)
	}
	idle := func() protocol.Energy {
		m.change(func(*wire.Desired) {})
		m.obeyed()
		return get(m.leader, func() protocol.Energy { return m.report.Idle })
	}
	estimated := idle()
	if estimated.Total == 0 || estimated.Estimated != estimated.Total {
		t.Errorf("without a meter the idle energy is %+v", estimated)
	}

	m.write("root/sys/class/hwmon/hwmon0/name", "power_meter")
	m.write("root/sys/class/hwmon/hwmon0/power1_average", "200000000")
	m.write("root/sys/class/hwmon/hwmon1/name", "coretemp")
	m.write("root/sys/class/hwmon/hwmon1/temp1_input", "61000")
	shows(protocol.FromHwmon, 199.9, 200.1, func() {})
	if got := m.awaitHeartbeats(1).Temperatures; len(got) != 1 || got[0].Reading != 61 {
		t.Errorf("got the temperatures %+v", got)
	}
	reading := wire.MeterReading{Watts: 300}
	shows(protocol.FromBMC, 299.9, 300.1, func() { send(m.leader, wire.TopicMeter, reading) })
	shows(protocol.FromHwmon, 199.9, 200.1, func() {})
	if metered := idle(); metered.Estimated >= metered.Total {
		t.Errorf("with meters the idle energy is %+v", metered)
	}
}

func TestAnEmulatedHostsEnergyIsEstimatedEvenWithABMC(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.until("the BMC's watts show", func() bool {
		send(m.leader, wire.TopicMeter, wire.MeterReading{Watts: 300})
		return len(m.stats) > 0 && m.stats[len(m.stats)-1].Watts > 299
	})
	m.change(func(*wire.Desired) {})
	m.obeyed()
	if idle := get(m.leader, func() protocol.Energy { return m.report.Idle }); idle.Estimated != idle.Total {
		t.Errorf("got %+v", idle)
	}
}

func TestACapLowersTheFrequencyUntilItIsLifted(t *testing.T) {
	t.Parallel()
	const policy = "root/sys/devices/system/cpu/cpufreq/policy0/"
	m := running(t, fakeSystem, func(m *machine) {
		m.write(policy+"cpuinfo_min_freq", "800000")
		m.write(policy+"scaling_max_freq", "2900000")
	})
	limitIs := func(kHz string) {
		testenv.Eventually(t, "the limit is "+kHz, func() bool { return m.read(policy+"scaling_max_freq") == kHz })
	}
	m.change(func(d *wire.Desired) { d.Config.Cap = 40 })
	limitIs("800000")
	m.obeyed()
	m.end(syscall.SIGKILL)
	m.change(func(d *wire.Desired) { d.Config.Cap = 0 })
	m.start()
	limitIs("2900000")
}

func TestAHostIsUnreadyUntilItsChecksPass(t *testing.T) {
	t.Parallel()
	m := running(t)
	m.write("health", "#!/bin/sh\n"+m.waitFor("go")+"[ -e "+m.path("well")+" ] || { echo no GPU; exit 1; }")
	m.change(func(d *wire.Desired) { d.Config.Readiness.Script = m.path("health") })
	m.obeyed()
	unready := func() string { return strings.Join(m.report.Conditions.Unready, "; ") }
	if got := get(m.leader, unready); got == "" {
		t.Error("the host is ready before its check has run")
	}
	m.awaitHeartbeats(3) // A hung check does not hold up heartbeats.
	m.write("go", "")
	m.until("the failure is named", func() bool { return strings.Contains(unready(), "no GPU") })
	m.write("well", "")
	m.until("the host is ready", func() bool { return unready() == "" })
}

func TestAHungSampleOrSurveyNeverBlocksHeartbeats(t *testing.T) {
	t.Parallel()
	m := running(t, fakeSystem)
	// Opening a named pipe that nobody writes to hangs as a dead mount does.
	for _, dir := range []string{"root/sys/class/hwmon/hwmon0", "root/run/systemd/sessions"} {
		m.write(dir+"/other.txt", "")
	}
	m.check(syscall.Mkfifo(m.path("root/sys/class/hwmon/hwmon0/power1_average"), 0o600))
	m.check(syscall.Mkfifo(m.path("root/run/systemd/sessions/1"), 0o600))
	m.awaitHeartbeats(3)
	m.change(func(d *wire.Desired) { d.Sleep = 1 })
	m.awaitHeartbeats(5)
	m.confirmed(0)
}
