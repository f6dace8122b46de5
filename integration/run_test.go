package integration

import (
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestRunWakesOneHostWhichThenSleepsAgain(t *testing.T) {
	t.Parallel()
	c := startDev(t, "--sleep-after", "2s")
	c.awaitAllAsleep()
	if agents, _ := filepath.Glob(filepath.Join(c.dir, "hosts", "*", "pid")); len(agents) > 0 {
		t.Fatalf("agents run on hosts that are off: %v", agents)
	}
	before := ask[[]protocol.Host](c.terminal, "hosts")

	if got := c.try("run", "--", "sh", "-c", "echo hi; exit 3"); got.stdout != "hi\n" || got.code != 3 {
		t.Fatalf("got %+v", got)
	}
	c.awaitAllAsleep()

	var woken []protocol.HostName
	for i, host := range ask[[]protocol.Host](c.terminal, "hosts") {
		if !host.Since.Equal(before[i].Since) {
			woken = append(woken, host.Name)
		}
	}
	jobs := ask[[]protocol.Job](c.terminal, "jobs", "--all")
	if len(jobs) != 1 || jobs[0].State != protocol.Failed || len(woken) != 1 || !slices.Equal(jobs[0].Hosts, woken) {
		t.Fatalf("%v woke for %+v", woken, jobs)
	}
	if output := c.hepor("logs", jobs[0].ID.String()); output != "hi" {
		t.Errorf("the logs are %q", output)
	}
	if receipt := ask[protocol.Receipt](c.terminal, "receipt", jobs[0].ID.String()); receipt.Energy <= 0 {
		t.Errorf("the receipt is %+v", receipt)
	}
}

func TestKillingTheControllerLosesNothing(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	killed := c.signal("controller-1", syscall.SIGKILL)
	job.release()
	testenv.Eventually(t, "another process leads", func() bool {
		_, err := c.api.Status(t.Context())
		return err == nil && readPID(t, c.dir, "controller-1", "pid") != killed
	})
	job.finish(1)
}

func TestKillingAnAgentLosesNothing(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	killed := c.signal("hosts/a-1", syscall.SIGKILL)
	testenv.Eventually(t, "another agent runs", func() bool { return readPID(t, c.dir, "hosts/a-1/pid") != killed })
	if !alive(job.pid) {
		t.Fatal("the task died with its agent")
	}
	// This time the task ends while no agent is there to see it.
	c.signal("hosts/a-1", syscall.SIGKILL)
	job.finish(1)
}

func TestATaskKeepsItsPIDWhileItsHostIsSilent(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a, count: 2"))
	job := c.hold()
	host := c.explain(job.id).Attempts[0].Host
	c.change(func(s *protocol.Settings) { s.SilentAfter = protocol.Duration(3 * time.Second) })
	c.signal("hosts/"+string(host), syscall.SIGSTOP)
	c.awaitHost(host, "is silent", func(h protocol.Host) bool { return h.Agent == "silent" })
	c.signal("hosts/"+string(host), syscall.SIGCONT)
	c.awaitHost(host, "is back", func(h protocol.Host) bool { return h.Agent == "live" })
	testenv.Eventually(t, "the cluster shows the task's pid", func() bool {
		return c.explain(job.id).Attempts[0].PID == job.pid
	})
	if !alive(job.pid) {
		t.Fatal("the task has died")
	}
	job.finish(1)
}

func TestAHostWithoutAMeterRunsAndIsEstimated(t *testing.T) {
	t.Parallel()
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: bare, bmc: none", "name: metered"))
	c.awaitHost("metered-1", "has watts from its BMC", func(h protocol.Host) bool {
		return h.WattsSource == protocol.FromBMC && *h.Watts == 50
	})
	c.awaitHost("bare-1", "has estimated watts", func(h protocol.Host) bool {
		return h.WattsSource == protocol.FromModel && *h.Watts == 50
	})
	id := c.hepor("submit", writeFile(t, "job.yaml", "command: [sleep, '0.5']\nhosts: [bare-1]"))
	c.hepor("wait", id)
	if got := ask[protocol.Receipt](c.terminal, "receipt", id); got.Source != protocol.Estimated || got.Energy <= 0 {
		t.Errorf("the receipt is %+v", got)
	}
}

func TestAJobKeepsItsSubmittersArchitecture(t *testing.T) {
	t.Parallel()
	other := map[string]string{"amd64": "arm64", "arm64": "amd64"}[runtime.GOARCH]
	c := startDev(t, wakeful, "--fleet", fleetOf(t, "name: frugal, watts: [2, 8], arch: "+other, "name: native"))
	if host := c.runOn("--", "true"); host != "native-1" {
		t.Errorf("a job that lists no architecture ran on %s", host)
	}
	if host := c.runOn(writeFile(t, "job.yaml", "command: [uname]\narch: [amd64, arm64]")); host != "frugal-1" {
		t.Errorf("a job that lists both architectures ran on %s", host)
	}
}
