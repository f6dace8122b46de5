package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

func TestDevStopsAllItStartedAndResumes(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a", "name: spare, watts: [500, 900]"))
	c.refuses(`another "hepor dev"`, "dev", "--dir", c.dir)
	c.awaitPower("spare-1", protocol.PowerOff) // or the job would start there if a-1 fell asleep first
	job := c.hold()
	addresses, bmc := c.api.Addresses(), c.truth("a-1").BMC
	pids := []int{job.pid, readPID(t, c.dir, "controller-1/pid"), readPID(t, c.dir, "hosts/a-1/pid")}
	if code := c.dev.stop(syscall.SIGTERM); code != 0 || slices.ContainsFunc(pids, alive) {
		t.Fatalf("dev ended with %d; of task, controller and agent %v, some may be alive", code, pids)
	}
	c.refuses("another folder", "dev", "--dir", c.dir, "--fleet", fleetOf(t, "name: b"))

	c.start()
	if !slices.Equal(c.api.Addresses(), addresses) || c.truth("a-1").BMC != bmc {
		t.Errorf("%v and %s have become %v and %s", addresses, bmc, c.api.Addresses(), c.truth("a-1").BMC)
	}
	if power := c.truth("spare-1").Power; power != protocol.PowerOff {
		t.Errorf("a host that slept is %s", power)
	}
	job.finish(2)
}

func TestDevAdoptsItsTasksAfterSIGKILL(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	pids := []int{readPID(t, c.dir, "controller-1/pid"), readPID(t, c.dir, "hosts/a-1/pid")}
	c.dev.stop(syscall.SIGKILL)
	testenv.Eventually(t, "no controller or agent is left", func() bool { return !slices.ContainsFunc(pids, alive) })
	c.start()
	job.finish(1)
}

func TestDevResumesAtAnotherAddressAndGrows(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--fleet", fleetOf(t, "name: a", "name: big, cores: 32, watts: [500, 900]"))
	c.awaitPower("big-1", protocol.PowerOff)
	job := c.hold()
	c.dev.stop(syscall.SIGKILL)
	c.start("--listen", "127.0.0.2:0", "--controllers", "3")
	if address := c.api.Addresses()[0]; !strings.HasPrefix(address, "127.0.0.2:") {
		t.Errorf("the API is at %s", address)
	}
	job.finish(1)
	c.runOn("--cores", "32", "--", "true")
}

func TestDevWithThreeControllersOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := startDev(t, sleepy, "--controllers", "3", "--fleet", fleetOf(t, "name: a"))
	job := c.hold()
	leader := ask[protocol.Status](c.terminal, "status").Leader
	killed := c.signal(leader, syscall.SIGKILL)
	job.finish(1)
	testenv.Eventually(t, leader+" is back", func() bool { return readPID(t, c.dir, leader, "pid") != killed })

	c.dev.stop(syscall.SIGTERM)
	c.refuses("can only grow", "dev", "--dir", c.dir, "--controllers", "1")
	c.start()
	if members := ask[protocol.Status](c.terminal, "status").Members; len(members) != 3 {
		t.Errorf("the cluster has resumed with %+v", members)
	}
	c.runOn("--", "true")
}

func TestAPlainDevIsFoundAndNeedsNeitherRootNorAnAgentBinary(t *testing.T) {
	t.Parallel()
	home, err := os.MkdirTemp("", "hepor-home-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(home)) })
	must(t, os.Link(binary(t, "hepor"), filepath.Join(home, "hepor")))
	var account *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		account = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(home, nobody, nobody))
	}
	plain := func(ctx context.Context, args ...string) *exec.Cmd {
		command := exec.CommandContext(ctx, filepath.Join(home, "hepor"), args...)
		command.Dir, command.Env = home, []string{"HOME=" + home, "PATH=/usr/bin:/bin"}
		command.SysProcAttr = &syscall.SysProcAttr{Credential: account}
		return command
	}
	startDaemon(t, plain(context.Background(), "dev")).awaitFile(filepath.Join(home, ".config/hepor/dev/client.yaml"))
	ctx, cancel := context.WithTimeout(t.Context(), commandPatience)
	defer cancel()
	if output, err := plain(ctx, "run", "--", "echo", "found").CombinedOutput(); err != nil ||
		!strings.Contains(string(output), "found\n") {
		t.Errorf("got %v and %q", err, output)
	}
	if _, err := os.Stat(filepath.Join(home, ".config/hepor/client.yaml")); err == nil {
		t.Error("dev has written the user's own client file")
	}
}

func TestDevRefusesBadInput(t *testing.T) {
	t.Parallel()
	shell := terminal{t, ""}
	foreign := writeFile(t, "client.yaml", "token: precious")
	shell.refuses("another cluster", "dev", "--dir", filepath.Dir(foreign))
	if text, _ := os.ReadFile(foreign); string(text) != "token: precious" {
		t.Errorf("another cluster's client file has become %q", text)
	}
	dir := t.TempDir()
	shell.refuses("line 12", "dev", "--dir", dir, "--fleet", fleetOf(t, "name: a, memory: 4"))
	shell.refuses("hepor sim", "dev", "--dir", dir, "--fleet", fleetOf(t, "name: a, count: 800"))
	shell.refuses("--controllers", "dev", "--dir", dir, "--controllers", "-1")
	shell.refuses("HOST:PORT", "dev", "--dir", dir, "--listen", "127.0.0.1")
}

func TestSimhostAddsHostsToARunningCluster(t *testing.T) {
	t.Parallel()
	c := startDev(t, "--sleep-after=0", "--fleet", fleetOf(t, "name: a"))
	c.refuses("another host named a-1", "simhost", "--dir", t.TempDir(), "--fleet", fleetOf(t, "name: a"))
	dir := t.TempDir()
	site := c.command(context.Background(), "simhost", "--dir", dir, "--shard", "2/2",
		"--fleet", fleetOf(t, "name: big, count: 2, cores: 32, bmc: ipmi"))
	startDaemon(t, site).awaitFile(filepath.Join(dir, "simhost.ready"))
	c.awaitAllAsleep()
	if host := c.runOn("--cores", "20", "--", "true"); host != "big-2" {
		t.Errorf("the job ran on %s", host)
	}
	c.refuses("not a fault", "simhost", "fault", "inject", "gremlins", "big-2", "--dir", dir)
	c.refuses(`no host "big-1"`, "simhost", "fault", "inject", "crash", "big-1", "--dir", dir)
}
