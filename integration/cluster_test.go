package integration

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost"
)

// cluster is a running "hepor dev".
type cluster struct {
	terminal
	dir string
	dev *daemon
	api *client.Client
}

// fleetOf writes a fleet of quick hosts of this machine's architecture. Each entry gives at least a name.
func fleetOf(tb testing.TB, entries ...string) string {
	tb.Helper()
	return writeFile(tb, "fleet.yaml", `
defaults:
  arch: `+runtime.GOARCH+`
  cores: 4
  mhz: 2000
  memory: 4GiB
  watts: [50, 150]
  off_watts: 4
  boot: {time: 200ms, watts: 90}
  shutdown: {time: 100ms, watts: 60}
hosts:
  - {`+strings.Join(entries, "}\n  - {")+"}\n")
}

// Flags of startDev for hosts that sleep at once, and for hosts that stay on.
const (
	sleepy  = "--sleep-after=300ms"
	wakeful = "--sleep-after=1h"
)

// startDev runs a cluster until the test ends. If that fails, it shows the cluster's logs.
func startDev(tb testing.TB, flags ...string) *cluster {
	tb.Helper()
	dir := tb.TempDir()
	c := &cluster{terminal: terminal{tb, filepath.Join(dir, "client.yaml")}, dir: dir}
	tb.Cleanup(c.showLogs)
	c.start(flags...)
	return c
}

func (c *cluster) start(flags ...string) {
	c.Helper()
	must(c, os.RemoveAll(c.clientFile))
	c.dev = startDaemon(c.TB, c.command(context.Background(), append([]string{"dev", "--dir", c.dir}, flags...)...))
	c.dev.awaitFile(c.clientFile)
	config, err := client.Load(c.clientFile)
	must(c, err)
	c.api, err = client.New(config)
	must(c, err)
	c.Cleanup(c.showState)
}

func (c *cluster) showState() {
	defer c.api.Close()
	if !c.Failed() {
		return
	}
	for _, args := range [][]string{{"hosts"}, {"jobs", "--all"}, {"events"}} {
		output, _ := c.command(context.Background(), args...).CombinedOutput()
		c.Logf("hepor %s:\n%s", args[0], output)
	}
}

func (c *cluster) showLogs() {
	if !c.Failed() {
		return
	}
	controllers, _ := filepath.Glob(filepath.Join(c.dir, "*", "log"))
	agents, _ := filepath.Glob(filepath.Join(c.dir, "hosts", "*", "log"))
	for _, path := range append(controllers, agents...) {
		text, _ := os.ReadFile(path)
		c.Logf("%s:\n%s", path, text[max(0, len(text)-3000):])
	}
}

func (c *cluster) change(edit func(*protocol.Settings)) {
	c.Helper()
	settings, err := c.api.Settings(c.Context())
	must(c, err)
	edit(&settings)
	must(c, c.api.SetSettings(c.Context(), settings))
}

// awaitHost returns the host once the cluster shows it as wanted.
func (c *cluster) awaitHost(name protocol.HostName, what string, wanted func(protocol.Host) bool) (host protocol.Host) {
	c.Helper()
	testenv.Eventually(c, string(name)+" "+what, func() bool {
		var err error
		host, err = c.api.Host(c.Context(), name)
		return err == nil && wanted(host)
	})
	return host
}

func (c *cluster) awaitPower(name protocol.HostName, power protocol.Power) protocol.Host {
	c.Helper()
	return c.awaitHost(name, "is "+string(power), func(h protocol.Host) bool { return h.Power == power })
}

func (c *cluster) awaitAllAsleep() {
	c.Helper()
	testenv.Eventually(c, "all hosts are off", func() bool {
		hosts, err := c.api.Hosts(c.Context())
		return err == nil && !slices.ContainsFunc(hosts, func(h protocol.Host) bool { return h.Power != protocol.PowerOff })
	})
}

// truth returns an emulated host as it is, whatever the cluster believes.
func (c *cluster) truth(name protocol.HostName) simhost.HostStatus {
	c.Helper()
	hosts, err := simhost.Status(c.Context(), c.dir)
	must(c, err)
	return hosts[slices.IndexFunc(hosts, func(h simhost.HostStatus) bool { return h.Name == name })]
}

// fault runs "hepor simhost fault".
func (c *cluster) fault(args ...string) {
	c.Helper()
	c.hepor(append([]string{"simhost", "fault", "--dir", c.dir}, args...)...)
}

// signal signals the process whose pid file is in a folder of the cluster, and returns its ID.
func (c *cluster) signal(folder string, signal syscall.Signal) int {
	c.Helper()
	pid := readPID(c, c.dir, folder, "pid")
	must(c, syscall.Kill(pid, signal))
	return pid
}

func (c *cluster) explain(id string) protocol.Explanation {
	c.Helper()
	var job protocol.JobID
	must(c, job.UnmarshalText([]byte(id)))
	explained, err := c.api.Explain(c.Context(), job)
	must(c, err)
	return explained
}

// runOn runs a job to its end, and returns its host.
func (c *cluster) runOn(args ...string) protocol.HostName {
	c.Helper()
	id := c.hepor(append([]string{"submit"}, args...)...)
	c.hepor("wait", id)
	attempts := c.explain(id).Attempts
	return attempts[len(attempts)-1].Host
}

// heldJob is a job whose task runs until it is released, and notes each start.
type heldJob struct {
	*cluster
	id, folder string
	pid        int
}

// The loop is bounded, so that a task ends by itself even if its test is killed.
const heldScript = `echo $$ >>"$0/starts"; echo before
i=0; until [ -e "$0/release" ] || [ $i = 6000 ]; do sleep 0.1; i=$((i+1)); done; echo after`

// hold returns once the task runs.
func (c *cluster) hold(flags ...string) *heldJob {
	c.Helper()
	job := &heldJob{cluster: c, folder: c.TempDir()}
	job.id = c.hepor(slices.Concat([]string{"submit"}, flags, []string{"--", "sh", "-c", heldScript, job.folder})...)
	job.pid = readPID(c, job.folder, "starts")
	return job
}

func (j *heldJob) release() {
	j.Helper()
	must(j, os.WriteFile(filepath.Join(j.folder, "release"), nil, 0o600))
}

// finish requires that the job succeeds with all its output, having started so many times.
func (j *heldJob) finish(starts int) {
	j.Helper()
	j.release()
	j.hepor("wait", j.id)
	noted, err := os.ReadFile(filepath.Join(j.folder, "starts"))
	must(j, err)
	got, attempts := len(strings.Fields(string(noted))), j.explain(j.id).Attempts
	if got != starts || len(attempts) != starts {
		j.Errorf("the task started %d times in the attempts %+v, want %d", got, attempts, starts)
	}
	if output := j.hepor("logs", j.id); output != "before\nafter" {
		j.Errorf("the output is %q", output)
	}
}
