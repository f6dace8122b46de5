package devcluster

import (
	"context"
	"fmt"
	"strings"
	"time"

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

// Demo sends waves of jobs to a cluster with the built-in fleet, each once all hosts sleep, and tells say of every
// change of a host or a job. It fails if a job does.
func Demo(ctx context.Context, cluster *client.Client, say func(string)) error {
	w := &watcher{cluster: cluster, say: say, said: map[string]string{}}
	say("Nothing to do yet, so the hosts go to sleep.")
	if err := w.untilAsleep(ctx); err != nil {
		return err
	}
	for _, next := range waves {
		say("Submitting " + next.title + ".")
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
	cluster *client.Client
	say     func(string)
	// said holds the last state that was told of each host and job.
	said map[string]string
}

func (w *watcher) untilAsleep(ctx context.Context) error {
	for {
		busy, err := w.lookAtJobs(ctx)
		if err != nil {
			return err
		}
		awake, err := w.lookAtHosts(ctx)
		if err != nil || !busy && !awake {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(demoPoll):
		}
	}
}

func (w *watcher) tell(subject, state, detail string) {
	if w.said[subject] != state {
		w.said[subject] = state
		w.say(strings.TrimRight(fmt.Sprintf("  %-15s %-10s %s", subject, state, detail), " "))
	}
}

func (w *watcher) lookAtJobs(ctx context.Context) (busy bool, err error) {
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
		w.tell(fmt.Sprintf("job %v %s", job.ID, job.Name), string(job.State), detail)
		busy = busy || !job.State.Ended()
	}
	return busy, err
}

func (w *watcher) lookAtHosts(ctx context.Context) (awake bool, err error) {
	hosts, err := w.cluster.Hosts(ctx)
	for _, host := range hosts {
		w.tell(string(host.Name), string(host.Power), host.Why)
		awake = awake || host.Power != protocol.PowerOff
	}
	return awake, err
}
