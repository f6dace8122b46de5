package replay

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// using is a job of one task that asks for two cores and 1 GiB. Times are in seconds.
func using(id string, submit, runtime int, usage trace.Usage) trace.Job {
	return trace.Job{
		ID: id, Name: id, Submit: time.Duration(submit) * time.Second, Runtime: time.Duration(runtime) * time.Second,
		Tasks: 1, Each: protocol.Resources{CPU: 2 * protocol.Core, Memory: protocol.GiB}, Usage: []trace.Usage{usage},
	}
}

func wantRuns(t *testing.T, options Options, want ...string) *Summary {
	t.Helper()
	var runs bytes.Buffer
	options.Runs = &runs
	summary := must(Run(t.Context(), options))
	if _, got, _ := strings.Cut(strings.TrimSpace(runs.String()), "\n"); got != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
	return summary
}

func TestAWorkerDrawsWhatItUsesUpToWhatItAskedFor(t *testing.T) {
	job := using("a", 0, 300, trace.Usage{Steps: []trace.Step{{CPU: 400}, {CPU: 1000}, {CPU: 9000}}})
	summary := wantRuns(t, scenario("always-on", fleetOf("name: h, count: 1"), job), "a,h-1,2,0.000,300.000")
	near(t, "joules", summary.EnergyKWh*3.6e6, 100*(110+125+150))
}

func TestOnlyNeighboursThatLeanOnTheSameThingSlowEachOther(t *testing.T) {
	busy := []trace.Step{{CPU: 2 * protocol.Core}}
	missing, reading := trace.Usage{Steps: busy, MPI: halfMPI}, trace.Usage{Steps: busy, Disk: diskRate}
	one := fleetOf("name: h, count: 1")
	// Each depends on memory by a half, and the other takes a quarter of it: 12.5% slower, until the first has ended.
	alike := scenario("always-on", one, using("a", 0, 800, missing), using("b", 0, 1000, missing))
	wantRuns(t, alike, "a,h-1,2,0.000,900.000", "b,h-1,2,0.000,1100.000")
	alike.Contention = new(0.0)
	wantRuns(t, alike, "a,h-1,2,0.000,800.000", "b,h-1,2,0.000,1000.000")
	wantRuns(t, scenario("always-on", one, using("a", 0, 800, missing), using("b", 0, 1000, reading)),
		"a,h-1,2,0.000,800.000", "b,h-1,2,0.000,1000.000")
	wantRuns(t, scenario("always-on", one, using("a", 0, 800, reading), using("b", 0, 1000, reading)),
		"a,h-1,2,0.000,1600.000", "b,h-1,2,0.000,1800.000")
}

func TestAWorkerIsKilledWhenItOutgrowsItsRequestOrItsHost(t *testing.T) {
	growing := func(to protocol.Bytes) trace.Usage {
		return trace.Usage{Steps: []trace.Step{{CPU: 1, Memory: protocol.MiB}, {CPU: 1, Memory: to}}}
	}
	unlimited := using("hog", 200, 200, growing(7*protocol.GiB/2))
	unlimited.Each.Memory = 0
	options := scenario("always-on", fleetOf("name: h, count: 1"),
		using("over", 0, 200, growing(2*protocol.GiB)), using("within", 0, 500, growing(protocol.GiB)), unlimited)
	options.Contention = new(0.0)
	summary := wantRuns(t, options, "over,h-1,2,0.000,100.000", "hog,h-1,2,200.000,300.000", "within,h-1,2,0.000,500.000")
	if summary.OutOfMemory != 2 || summary.Failed != 2 {
		t.Errorf("%d were killed and %d failed, want 2 of each", summary.OutOfMemory, summary.Failed)
	}
}
