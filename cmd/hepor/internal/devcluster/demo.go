package devcluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

// DemoSleepAfter is short enough for hosts to fall asleep between the demo's waves.
const DemoSleepAfter = protocol.Duration(3 * time.Second)

// wave is a few jobs that arrive together.
type wave struct {
	title string
	name  string
	jobs  int
	cores protocol.CPU
	arch  []protocol.Arch
}

var x86, anyArch = []protocol.Arch{protocol.AMD64}, []protocol.Arch{protocol.AMD64, protocol.ARM64}

var waves = []wave{
	{"one small job that runs on any architecture", "hash", 1, protocol.Core, anyArch},
	{"three x86 jobs of 4 cores", "compile", 3, 4 * protocol.Core, x86},
	{"one x86 job of 24 cores", "solve", 1, 24 * protocol.Core, x86},
}

// demoScript does a little real work for three seconds.
const demoScript = `for round in 1 2 3; do head -c 20000000 /dev/zero | cksum; sleep 1; done`

const demoPoll = 100 * time.Millisecond

// Demo sends waves of jobs to a cluster with the built-in fleet, each once all hosts sleep, and calls printLine for
// every change of a host or a job. It fails if a job does.
func Demo(ctx context.Context, cluster *client.Client, printLine func(string)) error {
	w := &watcher{cluster: cluster, printLine: printLine, lastState: map[string]string{}}
	printLine("Nothing to do yet, so the hosts go to sleep.")
	if err := w.untilAsleep(ctx); err != nil {
		return err
	}
	for _, next := range waves {
		printLine("Submitting " + next.title + ".")
		for range next.jobs {
			spec := protocol.JobSpec{Name: next.name, Script: demoScript, Cores: next.cores, Arch: next.arch}
			if _, err := cluster.Submit(ctx, spec.WithDefaults(protocol.AMD64)); err != nil {
				return err
			}
		}
		if err := w.untilAsleep(ctx); err != nil {
			return err
		}
	}
	return nil
}

type watcher struct {
	cluster   *client.Client
	printLine func(string)
	// lastState holds the last state that was printed of each host and job.
	lastState map[string]string
}

func (w *watcher) untilAsleep(ctx context.Context) error {
	for {
		busy, err := w.pollJobs(ctx)
		if err != nil {
			return err
		}
		awake, err := w.pollHosts(ctx)
		if err != nil || !busy && !awake {
			return err
		}
		if !backoff.Sleep(ctx, demoPoll) {
			return ctx.Err()
		}
	}
}

func (w *watcher) printChange(subject, state, detail string) {
	if w.lastState[subject] != state {
		w.lastState[subject] = state
		w.printLine(strings.TrimRight(fmt.Sprintf("  %-15s %-10s %s", subject, state, detail), " "))
	}
}

func (w *watcher) pollJobs(ctx context.Context) (busy bool, err error) {
	jobs, err := w.cluster.Jobs(ctx, client.JobQuery{All: true})
	for i := len(jobs) - 1; i >= 0; i-- {
		job, detail := jobs[i], jobs[i].Waiting
		switch {
		case job.State == protocol.Failed:
			return false, fmt.Errorf("job %v failed: %s %s", job.ID, job.Outcome, job.Message)
		case job.State.Ended():
			detail = "used " + job.Energy.String()
		case len(job.Hosts) > 0:
			detail = "on " + string(job.Hosts[0])
		}
		w.printChange(fmt.Sprintf("job %v %s", job.ID, job.Name), string(job.State), detail)
		busy = busy || !job.State.Ended()
	}
	return busy, err
}

func (w *watcher) pollHosts(ctx context.Context) (awake bool, err error) {
	hosts, err := w.cluster.Hosts(ctx)
	for _, host := range hosts {
		w.printChange(string(host.Name), string(host.Power), host.Why)
		awake = awake || host.Power != protocol.PowerOff
	}
	return awake, err
}
