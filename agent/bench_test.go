package agent_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// builtAgent has the host run hepor-agent itself, with the usual heartbeat. The test binary is far larger.
func builtAgent(m *machine) {
	m.program = []string{m.path("hepor-agent")}
	m.desired.Config.Heartbeat = protocol.DefaultSettings().Heartbeat
	build := exec.Command("go", "build", "-o", m.program[0], "./cmd/hepor-agent")
	build.Dir, build.Env = testenv.Checkout(), append(os.Environ(), "CGO_ENABLED=0")
	m.check(build.Run())
}

// await waits for a condition like leader.until, but without polling, which would add to the measured time.
func (l *leader) await(holds func() bool) {
	for !get(l, holds) {
		<-l.ready
	}
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// BenchmarkTask times one task after another, from the leader's message to the task's own clock and to its result.
func BenchmarkTask(b *testing.B) {
	m := running(b, builtAgent)
	var starts, results []time.Duration
	for b.Loop() {
		placed := time.Now()
		id := m.place(protocol.JobSpec{Command: []string{"date", "+%s%N"}})
		m.await(func() bool { return m.attempt(id).Result != nil })
		results = append(results, time.Since(placed))
		began := must(strconv.ParseInt(strings.TrimSpace(m.finished(id).stdout), 10, 64))
		starts = append(starts, time.Unix(0, began).Sub(placed))
		m.drop(id)
		m.await(func() bool { return len(m.report.Attempts) == 0 })
	}
	b.ReportMetric(median(starts), "ms-to-start")
	b.ReportMetric(median(results), "ms-to-result")
}

// BenchmarkReturn times from the start of a bus to the agent's first report on it.
func BenchmarkReturn(b *testing.B) {
	m := running(b, builtAgent)
	var returns []time.Duration
	for b.Loop() {
		m.stopBus()
		serial := get(m.leader, func() wire.Serial { return m.report.Serial })
		began := time.Now()
		m.startBus()
		m.await(func() bool { return m.report.Serial != serial })
		returns = append(returns, time.Since(began))
	}
	b.ReportMetric(median(returns), "ms-to-return")
}

func mebibytes(pid int, field string) float64 {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), field+":")
	return must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
}

// cpuTime reads the scheduler's own counts, for the ticks in /proc/PID/stat are too coarse.
func cpuTime(pid int) (sum time.Duration) {
	for _, thread := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		sum += time.Duration(must(strconv.ParseInt(strings.Fields(string(must(os.ReadFile(thread))))[0], 10, 64)))
	}
	return sum
}

// BenchmarkScaleIdleAgent reads the most memory that a real host's agent holds in 360 quickened heartbeats, an hour's
// worth. It then reads its CPU time over four heartbeats at the default settings, and the memory of a shim.
func BenchmarkScaleIdleAgent(b *testing.B) {
	m := running(b, builtAgent, func(m *machine) { m.config.Emulated = nil })
	pid, began, usual := m.process.Process.Pid, time.Now(), protocol.DefaultSettings().Heartbeat
	m.change(func(d *wire.Desired) { d.Config.Heartbeat = protocol.Duration(30 * time.Millisecond) })
	var most, private float64
	for range 36 {
		m.awaitHeartbeats(10)
		most, private = max(most, mebibytes(pid, "VmRSS")), max(private, mebibytes(pid, "RssAnon"))
	}
	m.change(func(d *wire.Desired) { d.Config.Heartbeat = usual })
	m.obeyed()
	// In its first half minute an agent looks for Docker and QEMU more often than later.
	time.Sleep(max(time.Until(began.Add(32*time.Second)), time.Second))
	used, window := cpuTime(pid), 4*usual.Std()
	time.Sleep(window)
	b.ReportMetric(100*(cpuTime(pid)-used).Seconds()/window.Seconds(), "%-of-a-core")
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(most, "MiB-agent")
	b.ReportMetric(private, "MiB-of-it-private")
	account := strings.TrimSpace(string(must(exec.Command("id", "-un").Output())))
	id := m.placeAs(wire.SpecReply{Account: account, Root: true, Spec: shell("sleep 600")})
	b.ReportMetric(mebibytes(parent(m.pid(id)), "RssAnon"), "MiB-private-per-shim")
}
