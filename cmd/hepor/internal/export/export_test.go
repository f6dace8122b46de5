package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/trace"
)

// answers is a cluster that knows these hosts and jobs, oldest first. Explaining a job in failures fails.
type answers struct {
	hosts    []protocol.Host
	jobs     []protocol.Explanation
	failures map[protocol.JobID]error
}

func (a *answers) Hosts(context.Context) ([]protocol.Host, error) { return a.hosts, nil }

func (a *answers) Jobs(context.Context, client.JobQuery) (jobs []protocol.Job, _ error) {
	for _, job := range slices.Backward(a.jobs) {
		jobs = append(jobs, job.Job)
	}
	return jobs, nil
}

func (a *answers) Explain(_ context.Context, id protocol.JobID) (protocol.Explanation, error) {
	return a.jobs[id-1], a.failures[id]
}

func (a *answers) addJob(state protocol.JobState, spec *protocol.JobSpec, attempts ...protocol.Attempt) {
	id := len(a.jobs) + 1
	a.jobs = append(a.jobs, protocol.Explanation{Spec: spec, Attempts: attempts, Job: protocol.Job{
		ID: protocol.JobID(id), State: state, Cores: protocol.Core, Submitted: time.Unix(1_700_000_000+60*int64(id), 0),
	}})
}

func host(name protocol.HostName, clock protocol.MHz) protocol.Host {
	return protocol.Host{
		Name: name, Arch: protocol.AMD64, MHz: clock, Cores: 4 * protocol.Core, Memory: protocol.GiB,
		PowerModel: protocol.PowerModel{Watts: protocol.Curve{50, 100}},
		Config:     protocol.HostConfig{Control: protocol.PowerControl{Driver: protocol.IPMI, URL: "secret.example"}},
	}
}

func ran(task int, host protocol.HostName, seconds int) protocol.Attempt {
	runtime := protocol.Duration(time.Duration(seconds) * time.Second)
	return protocol.Attempt{Task: task, Host: host, Result: &protocol.Result{Runtime: runtime}}
}

func export(t *testing.T, cluster *answers) *Outcome {
	t.Helper()
	outcome, err := Write(t.Context(), cluster, t.TempDir(), func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	return outcome
}

func TestLikeHostsBecomeOneModel(t *testing.T) {
	plain := host("42", 2000)
	plain.Config.Control, plain.CurveOrigin = protocol.PowerControl{}, "guessed"
	o := export(t, &answers{hosts: []protocol.Host{
		host("node01", 2000), host("node02", 3000), host("node03", 2000), plain, {Name: "unjoined"},
		host(protocol.HostName(strings.Repeat("x", 63)), 2000),
	}})
	f, err := fleet.Load(o.FleetFile)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range f.Models {
		got = append(got, fmt.Sprintf("%d %.6s %d %s", m.Count, m.Name, m.MHz, m.BMC))
	}
	want := []string{"2 node 2000 ipmi", "1 node_2 3000 ipmi", "1 host 2000 none", "1 xxxxxx 2000 ipmi"}
	if !slices.Equal(got, want) || o.Hosts != 5 || o.Unjoined != 1 || o.Guessed != 1 || o.Unswitchable != 1 {
		t.Errorf("got %q and %+v, want %q", got, o, want)
	}
	if text, _ := os.ReadFile(o.FleetFile); strings.Contains(string(text), "secret") {
		t.Errorf("the fleet gives a BMC's address away:\n%s", text)
	}
}

func TestRuntimesAreThoseAtTheReferenceClock(t *testing.T) {
	cluster := &answers{hosts: []protocol.Host{host("slow", 1200), host("fast", 4800)}}
	plain, gang := &protocol.JobSpec{}, &protocol.JobSpec{Gang: true}
	cluster.addJob(protocol.Succeeded, plain, ran(0, "slow", 100))
	cluster.addJob(protocol.Succeeded, plain, ran(0, "slow", 100), ran(1, "fast", 100))
	cluster.addJob(protocol.Succeeded, gang, ran(0, "fast", 99), ran(1, "slow", 100))
	cluster.addJob(protocol.Failed, plain, ran(0, "slow", 7), ran(0, "fast", 30))
	cluster.addJob(protocol.Cancelled, nil, ran(0, "removed", 10), protocol.Attempt{Task: 1, Host: "slow"})
	cluster.addJob(protocol.Cancelled, plain)
	cluster.addJob(protocol.Running, plain, ran(0, "slow", 1))
	for range batchSize {
		cluster.addJob(protocol.Cancelled, plain)
	}
	cluster.failures = map[protocol.JobID]error{10: fmt.Errorf("ask: %w", protocol.NotFound.Errorf("no such job"))}

	o := export(t, cluster)
	log, err := trace.Open(o.JobsFile, trace.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, job := range log.Jobs {
		got = append(got, fmt.Sprintf("at %v: %d x %v", job.Submit, job.Tasks, job.Runtime))
	}
	want := []string{"at 0s: 1 x 50s", "at 1m0s: 2 x 2m5s", "at 2m0s: 2 x 50s", "at 3m0s: 1 x 1m0s", "at 4m0s: 1 x 10s"}
	if !slices.Equal(got, want) || !log.Start.Equal(cluster.jobs[0].Submitted) {
		t.Errorf("got %q from %v, want %q", got, log.Start, want)
	}
	if !maps.Equal(o.Skipped, map[trace.Reason]int{neverRan: batchSize, trace.Unfinished: 1, expired: 1}) ||
		o.Private != 1 {
		t.Errorf("got %+v", o)
	}
}

func TestATaskThatMovedKeepsItsWorkOnEachHost(t *testing.T) {
	lost, first, calledOff, second := ran(0, "slow", 7), ran(0, "slow", 100), ran(0, "fast", 3), ran(0, "fast", 10)
	calledOff.Move, second.Move = &protocol.TaskMove{State: protocol.MoveFailed}, &protocol.TaskMove{State: protocol.Moved}
	clocks := map[protocol.HostName]protocol.MHz{"slow": 1200, "fast": 4800}
	for want, attempts := range map[time.Duration][]protocol.Attempt{
		70 * time.Second: {lost, first, calledOff, second},
		50 * time.Second: {first, calledOff},
	} {
		if tasks, runtime := referenceWork(attempts, false, clocks); tasks != 1 || runtime != want {
			t.Errorf("got %d x %v, want 1 x %v", tasks, runtime, want)
		}
	}
}

func TestAFailedExportKeepsTheLastOne(t *testing.T) {
	cluster := &answers{hosts: []protocol.Host{host("a", 2400)}}
	cluster.addJob(protocol.Succeeded, nil, ran(0, "a", 1))
	o := export(t, cluster)
	before, _ := os.ReadFile(o.FleetFile)

	lost := errors.New("no controller answers")
	cluster.hosts, cluster.failures = append(cluster.hosts, host("b", 2400)), map[protocol.JobID]error{1: lost}
	_, err := Write(t.Context(), cluster, filepath.Dir(o.FleetFile), func(int, int) {})
	after, _ := os.ReadFile(o.FleetFile)
	entries, _ := os.ReadDir(filepath.Dir(o.FleetFile))
	if !errors.Is(err, lost) || string(after) != string(before) || len(entries) != 2 {
		t.Errorf("got the error %v, the files %v and the fleet\n%s", err, entries, after)
	}
}
