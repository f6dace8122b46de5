package integration

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/hollow"
)

// Each benchmark here is one long run, whatever b.N says. docs/internals/benchmarks.md describes them.

// sized scales a number of hosts or tasks by HEPOR_BENCH_PERCENT, for a quick look on a small or busy machine.
func sized(b *testing.B, full int) int {
	return max(int(float64(full)*number(b, cmp.Or(os.Getenv("HEPOR_BENCH_PERCENT"), "100"))/100), 1)
}

func BenchmarkScalePlacement(b *testing.B) {
	for _, kind := range []struct {
		name     string
		perArray int
	}{{"arrays", 1000}, {"single-jobs", 1}} {
		b.Run(kind.name, func(b *testing.B) {
			l, tasks := newHollowLab(b, 3, ""), sized(b, 100_000)
			l.grow(sized(b, 1000), 128*protocol.Core)
			index := l.leader()
			leader, follower := l.controllers[index], l.controllers[(index+1)%3]
			began, led, followed := time.Now(), leader.cpuSeconds(), follower.cpuSeconds()
			l.run(tasks, kind.perArray)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(tasks)/time.Since(began).Seconds(), "tasks/s")
			b.ReportMetric(float64(tasks)/(leader.cpuSeconds()-led), "tasks/leader-cpu-s")
			b.ReportMetric(float64(tasks)/(follower.cpuSeconds()-followed), "tasks/follower-cpu-s")
			l.requireNoLoss(tasks)
		})
	}
}

// BenchmarkScaleFleet grows one cluster to the size of the paper's, measures it at three sizes, and kills its leader.
func BenchmarkScaleFleet(b *testing.B) {
	const maxHosts, maxTasks = 12_583, 100_000
	l, running := newHollowLab(b, 3, ""), 0
	for _, stage := range []struct {
		hosts  int
		window string
	}{{1000, "20s"}, {10_000, "20s"}, {maxHosts, cmp.Or(os.Getenv("HEPOR_BENCH_WINDOW"), "6m")}} {
		window, err := time.ParseDuration(stage.window)
		must(b, err)
		hosts := sized(b, stage.hosts)
		added, tasks := hosts-l.hosts, hosts*maxTasks/maxHosts
		began := time.Now()
		l.grow(hosts, 8*protocol.Core)
		joined := time.Now()
		job := l.run(tasks-running, 20)
		figures := map[string]float64{
			"joins/s": float64(added) / joined.Sub(began).Seconds(),
			"tasks/s": float64(tasks-running) / time.Since(joined).Seconds(),
		}
		running = tasks
		l.watch(window, job, figures)
		l.requireNoLoss(running)
		report(b, fmt.Sprintf("%d-hosts", hosts), figures)
	}
	before, killed := l.tally(), time.Now()
	l.killLeader()
	back := time.Since(killed)
	// A host that the new leader has heard only once is silent after silent_after, and given up two heartbeats later.
	settings := protocol.DefaultSettings()
	time.Sleep((settings.SilentAfter + 2*settings.Heartbeat).Std() + 5*time.Second)
	l.requireNoLoss(running)
	report(b, "leader-killed", map[string]float64{
		"s-until-all-back": back.Seconds(), "reconnections": float64(l.tally().Connections - before.Connections),
		"leader-peak-MiB": l.controllers[l.leader()].mebibytes("VmHWM"),
	})
}

// report prints one line of figures.
func report(b *testing.B, name string, figures map[string]float64) {
	b.Run(name, func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		for unit, value := range figures {
			b.ReportMetric(value, unit)
		}
	})
}

// watch measures the controllers while users call the API.
func (l *hollowLab) watch(window time.Duration, job protocol.JobID, figures map[string]float64) {
	index := l.leader()
	leader, follower := l.controllers[index], l.controllers[(index+1)%3]
	began, led, followed := time.Now(), leader.cpuSeconds(), follower.cpuSeconds()
	times := l.callAPI(window, job)
	seconds := time.Since(began).Seconds()
	figures["leader-cores"] = (leader.cpuSeconds() - led) / seconds
	figures["follower-cores"] = (follower.cpuSeconds() - followed) / seconds
	figures["api-p50-ms"], figures["api-p99-ms"] = percentileMillis(times, 50), percentileMillis(times, 99)
	began = time.Now()
	_, err := l.api.Hosts(l.Context())
	must(l, err)
	figures["all-hosts-ms"], figures["leader-peak-MiB"] = time.Since(began).Seconds()*1000, leader.mebibytes("VmHWM")
}

// callAPI makes 20 calls a second. Each is timed from when it was due, so that a stall counts for all that it delays.
func (l *hollowLab) callAPI(window time.Duration, job protocol.JobID) []time.Duration {
	const period = 50 * time.Millisecond
	failure := func(_ any, err error) error { return err }
	calls := []func(context.Context, *client.Client) error{
		func(ctx context.Context, c *client.Client) error { return failure(c.Status(ctx)) },
		func(ctx context.Context, c *client.Client) error {
			return failure(c.Host(ctx, hollow.Name(rand.N(l.hosts))))
		},
		func(ctx context.Context, c *client.Client) error { return failure(c.Job(ctx, job)) },
		func(ctx context.Context, c *client.Client) error { return failure(c.Explain(ctx, job)) },
		func(ctx context.Context, c *client.Client) error {
			return failure(c.Jobs(ctx, client.JobQuery{Limit: 50}))
		},
		func(ctx context.Context, c *client.Client) error {
			return failure(c.Submit(ctx, protocol.JobSpec{Command: []string{"true"}}))
		},
	}
	times := make([]time.Duration, window/period)
	ended, began := l.tally().Finished+len(times)/len(calls), time.Now() // the last of each round of calls is a job
	var calling sync.WaitGroup
	for i := range times {
		due := began.Add(time.Duration(i) * period)
		time.Sleep(time.Until(due))
		calling.Go(func() {
			if err := calls[i%len(calls)](l.Context(), l.users[i/len(calls)%users]); err != nil {
				l.Error(err)
			}
			times[i] = time.Since(due)
		})
	}
	calling.Wait()
	l.await("the short jobs have ended", func(t hollow.Tally) bool { return t.Finished >= ended })
	return times
}

// BenchmarkScaleMillion runs a million tasks through one controller, which keeps the last fifth of their jobs.
func BenchmarkScaleMillion(b *testing.B) {
	const rounds, perArray = 20, 100
	each := sized(b, 1_000_000) / rounds
	kept := rounds * each / perArray / 5
	l := newHollowLab(b, 1, fmt.Sprintf("retention: {max_jobs: %d, max_events: %[1]d, max_sums: %d}", kept, 10*kept))
	l.grow(200, 64*protocol.Core)
	var last protocol.JobID
	for quarter := range 4 {
		began, figures := time.Now(), map[string]float64{}
		for round := range rounds / 4 {
			last = l.submit(each, perArray, "true")
			wanted := (quarter*rounds/4 + round + 1) * each
			l.await("all tasks have ended", func(t hollow.Tally) bool { return t.Finished >= wanted })
			for unit, value := range map[string]float64{
				"private-MiB": l.controllers[0].mebibytes("RssAnon"), "resident-MiB": l.controllers[0].mebibytes("VmRSS"),
				"disk-MiB": folderMebibytes(l.folder(0)), "history-MiB": folderMebibytes(filepath.Join(l.folder(0), "history.db")),
			} {
				figures[unit] = max(figures[unit], value)
			}
		}
		figures["tasks/s"] = float64(rounds/4*each) / time.Since(began).Seconds()
		report(b, fmt.Sprintf("%d-tasks", (quarter+1)*rounds/4*each), figures)
	}
	l.controllers[0].stop(syscall.SIGKILL)
	killed := time.Now()
	l.startController(0)
	job, err := l.api.Job(b.Context(), last)
	if err != nil || job.State != protocol.Succeeded {
		b.Fatalf("the last job is %+v, %v", job, err)
	}
	report(b, "killed", map[string]float64{"s-to-restart": time.Since(killed).Seconds()})
	testenv.Eventually(b, "history holds only the jobs that retention allows", func() bool {
		jobs, err := l.api.Jobs(b.Context(), client.JobQuery{All: true, Limit: kept + 1})
		return err == nil && len(jobs) == kept
	})
}
