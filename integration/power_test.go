package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// cheapAndDear is a fleet in which cheap-1 is the choice for any job.
func cheapAndDear(t *testing.T) string {
	return fleetOf(t, "name: cheap", "name: dear, watts: [400, 900]")
}

func TestAConfirmedHostThatHangsIsForcedOff(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	c.fault("inject", "hung-shutdown", "a-1")
	c.change(func(s *protocol.Settings) {
		s.SleepAfter, s.ShutdownDeadline = protocol.Duration(time.Millisecond), protocol.Duration(2*time.Second)
		s.ForceOff = true
	})
	c.awaitPower("a-1", protocol.PowerOff)
	if c.truth("a-1").Power != protocol.PowerOff {
		t.Errorf("the host is %s", c.truth("a-1").Power)
	}
}

func TestAHostThatDoesNotWakeIsFaultyAndAnotherWakes(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", cheapAndDear(t))
	c.awaitAllAsleep()
	c.fault("inject", "bmc-ignore-on", "cheap-1")
	if host := c.runOn("--", "true"); host != "dear-1" {
		t.Errorf("the job ran on %s", host)
	}
	c.awaitHost("cheap-1", "is faulty", func(h protocol.Host) bool { return h.Fault != "" })
}

func TestASiteRecoversFromALossOfPower(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a, count: 4"))
	job := c.hold()
	// The controller is on the same mains, and so sees none of it.
	c.signal("controller-1", syscall.SIGSTOP)
	c.fault("inject", "power-loss", "--all")
	c.fault("clear", "power-loss", "--all")
	c.signal("controller-1", syscall.SIGKILL)
	testenv.Eventually(t, "a controller answers", func() bool { return c.try("status").code == 0 })
	job.finish(2)
	for _, host := range ask[[]protocol.Host](c.terminal, "hosts") {
		if host.Hold != nil {
			t.Errorf("%s is held: %+v", host.Name, host.Hold)
		}
	}
}

func TestWorkThatArrivesDuringAShutdownWaitsForOff(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a"))
	first := c.hold()
	c.fault("inject", "hung-shutdown", "a-1")
	first.finish(1)
	testenv.Eventually(t, "a-1 is powering off", func() bool { return c.truth("a-1").Power == protocol.PowerStopping })

	id := c.hepor("submit", "--", "true")
	testenv.Eventually(t, "the job says why", func() bool { return strings.Contains(c.explain(id).Waiting, "a-1") })
	if job, host := c.explain(id), c.awaitPower("a-1", protocol.PowerStopping); len(job.Attempts) > 0 {
		t.Fatalf("%+v was placed on %+v", job, host)
	}
	c.fault("clear", "hung-shutdown", "a-1")
	c.hepor("wait", id)
}

func TestABMCThatRefusesThePasswordMeansUnknown(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", cheapAndDear(t))
	c.awaitAllAsleep()
	c.fault("inject", "bmc-refuse-password", "cheap-1")
	c.awaitHost("cheap-1", "is unknown, with the cause", func(h protocol.Host) bool {
		return h.Power == protocol.PowerUnknown && h.BMCFailure != "" && h.Watts == nil
	})
	if host := c.runOn("--", "true"); host != "dear-1" {
		t.Errorf("the job ran on %s", host)
	}
}

func TestAHostSwitchedByHandIsHeld(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", cheapAndDear(t))
	c.awaitAllAsleep()
	c.fault("inject", "button-on", "cheap-1")
	c.awaitHost("cheap-1", "is held on", func(h protocol.Host) bool {
		return h.Hold != nil && h.Power == protocol.PowerOn
	})
	c.fault("inject", "button-off", "cheap-1")
	c.awaitHost("cheap-1", "is held off", func(h protocol.Host) bool {
		return h.Hold != nil && h.Power == protocol.PowerOff
	})
	if host := c.runOn("--", "true"); host != "dear-1" || c.truth("cheap-1").Power != protocol.PowerOff {
		t.Errorf("the job ran on %s, and the held host is %s", host, c.truth("cheap-1").Power)
	}
}

func TestAnUnreadyHostGetsNoWorkUntilItIsHealthy(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", cheapAndDear(t))
	c.fault("inject", "unready-mount", "cheap-1")
	c.awaitHost("cheap-1", "is unready", func(h protocol.Host) bool { return len(h.Conditions.Unready) > 0 })
	if host := c.runOn("--", "true"); host != "dear-1" {
		t.Errorf("with cheap-1 unready the job ran on %s", host)
	}
	c.fault("clear", "all", "--all")
	c.runOn(writeFile(t, "job.yaml", "command: [uname]\nhosts: [cheap-1]"))
}

func TestOnlyAFailedCheckRaisesAnAlert(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a"))
	c.change(func(s *protocol.Settings) { s.BootGrace = protocol.Duration(time.Second) })
	since := c.awaitPower("a-1", protocol.PowerOn).Since
	testenv.Eventually(t, "the boot's grace is over", func() bool { return time.Since(since) > time.Second })
	c.hepor("host", "set", "a-1", "--mounts", "/no/such/mount")
	testenv.Eventually(t, "an alert is raised", func() bool { return strings.Contains(c.hepor("events"), "is not ready") })
	if events := c.hepor("events"); !strings.Contains(events, "/no/such/mount fails") {
		t.Errorf("the alert does not name the failure:\n%s", events)
	}
}

func TestALoginKeepsAHostAwakeAndIsNamed(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: a, count: 2"))
	c.fault("inject", "login", "a-1")
	c.change(func(s *protocol.Settings) { s.SleepAfter = protocol.Duration(time.Millisecond) })
	c.awaitPower("a-2", protocol.PowerOff)
	c.awaitHost("a-1", "names its user", func(h protocol.Host) bool { return strings.Contains(h.Why, "guest") })
	if power := c.truth("a-1").Power; power != protocol.PowerOn {
		t.Errorf("the host is %s under its user", power)
	}
	c.fault("clear", "login", "a-1")
	c.awaitPower("a-1", protocol.PowerOff)
}

func TestACrashKillsTheTaskWhichThenRunsAgain(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	c.fault("inject", "crash", "a-1")
	if alive(job.pid) {
		t.Error("the task has outlived its host")
	}
	job.finish(2)
}

func TestAHostThatFailsEveryStartDoesNotEatTheQueue(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", cheapAndDear(t))
	c.fault("inject", "failing-starts", "cheap-1")
	c.runOn(writeFile(t, "job.yaml", "command: [uname]\ntasks: 12"))
	c.awaitHost("cheap-1", "is marked", func(h protocol.Host) bool { return h.Fault != "" || h.Drain != "" })
}

func TestWakeOnLANIsRelayedByAnAwakeHost(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: desk, bmc: wol, cores: 8", "name: relay, bmc: none"))
	if host := c.awaitPower("desk-1", protocol.PowerOff); !host.Inferred || c.truth("desk-1").Power != protocol.PowerOff {
		t.Fatalf("the cluster shows %+v of a host that is %s", host, c.truth("desk-1").Power)
	}
	if host := c.runOn("--cores", "8", "--", "true"); host != "desk-1" {
		t.Errorf("the job ran on %s", host)
	}
}

func TestHostTestSleepsAndWakesAHost(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: sled, count: 2, bmc: chassis"))
	before := ask[[]protocol.Host](c.terminal, "hosts")
	c.hepor("host", "test", "sled-2")
	after := ask[[]protocol.Host](c.terminal, "hosts")
	if !after[1].Test.Passed || after[1].Boot == before[1].Boot || after[0].Boot != before[0].Boot {
		t.Errorf("%+v has become %+v", before, after)
	}
}
