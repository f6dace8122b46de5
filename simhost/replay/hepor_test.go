package replay

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/synthetic"
	"github.com/heporcloud/hepor/simhost/trace"
)

// known returns short runs of one user's job, from which the scheduler learns how long it takes.
func known(runtime int) []trace.Job {
	var jobs []trace.Job
	for i := range 3 {
		jobs = append(jobs, gang("earlier "+strconv.Itoa(i), i*(runtime+10), runtime, 1))
	}
	return jobs
}

func TestAJobWaitsBrieflyForAFrugalHostUnlessSpeedIsAll(t *testing.T) {
	f := fleetOf("name: frugal, watts: [20, 40]", "name: wasteful, watts: [200, 400], bmc: none")
	jobs := append(known(1000), gang("first", 3100, 1000, 4), gang("second", 4000, 1000, 4))
	for weight, want := range map[float64]runRow{
		protocol.DefaultSettings().SpeedWeight: {"second", "frugal-1", 4, 4100, 5100},
		1:                                      {"second", "wasteful-1", 4, 4000, 5000},
	} {
		options := scenario(hepor, f, jobs...)
		options.Settings = new(protocol.DefaultSettings())
		options.Settings.SpeedWeight = weight
		if got := play(t, options).run("second"); got != want {
			t.Errorf("at a speed weight of %v: got %v, want %v", weight, got, want)
		}
	}
}

func TestAnUnknownJobWakesTheFrugalHostThoughAWastefulOneBootsSooner(t *testing.T) {
	f := fleetOf("name: quick, start: off, watts: [500, 900], boot: {time: 99s, watts: 150}", "name: frugal, start: off")
	if got := play(t, scenario(hepor, f, gang("1", 0, 1000, 1))).run("1"); got.host != "frugal-1" {
		t.Errorf("got %v", got)
	}
}

func TestAGangAvoidsMixingSlowAndFastHosts(t *testing.T) {
	f := fleetOf("name: slow, mhz: 1000, watts: [50, 100]", "name: fast, count: 2, mhz: 3000")
	for _, run := range play(t, scenario(hepor, f, gang("1", 0, 3000, 8))).runs {
		if !strings.HasPrefix(run.host, "fast") {
			t.Errorf("part of the gang ran on %s", run.host)
		}
	}
}

func TestAHostIsWokenAheadOfTheDailyRushOnceThatIsKnown(t *testing.T) {
	const day = 86_400
	jobs := []trace.Job{gang("midnight", 0, 1, 1)}
	for d := range 9 {
		for minute := range 30 {
			jobs = append(jobs, gang(strconv.Itoa(d)+"/"+strconv.Itoa(minute), d*day+9*3600+minute*60+30, 20, 1))
		}
	}
	r := play(t, scenario(hepor, fleetOf("name: a"), jobs...))
	wait := func(d int) float64 { return r.run(strconv.Itoa(d)+"/0").start - float64(d*day+9*3600+30) }
	if wait(1) != 100 || wait(8) != 0 {
		t.Errorf("the morning's first job waits %v s on the second day and %v s on the ninth; want a boot, then nothing",
			wait(1), wait(8))
	}
	if r.Boots > 10 {
		t.Errorf("%d boots for nine mornings", r.Boots)
	}
}

func TestTheShortlistOfALargeFleetStillBeatsTheBestBaseline(t *testing.T) {
	options := Options{Fleet: fleet.Lab(), Scale: 7, Until: 11 * time.Hour}
	hosts := must(options.Fleet.Hosts(options.Scale))
	if len(hosts) <= 256 {
		t.Fatalf("%d hosts are too few to be searched by shortlist", len(hosts))
	}
	options.Trace = synthetic.Workload(1, hosts)
	own := must(Run(t.Context(), options))
	options.Policy = must(Named("idle-timeout-efficient"))
	if other := must(Run(t.Context(), options)); own.ERP >= other.ERP {
		t.Errorf("ERP is %v, and the baseline's %v", own.ERP, other.ERP)
	}
}

func TestTwoHalfEmptyHostsEndAsOneByMigration(t *testing.T) {
	vm := func(id string, runtime int) trace.Job {
		job := gang(id, 0, runtime, 1)
		job.Gang, job.Each = false, protocol.Resources{CPU: 2 * protocol.Core, Memory: 1100 * protocol.MiB}
		job.Profile = &trace.Profile{Platforms: []protocol.Platform{protocol.VM}}
		job.Requested = 100_000 * time.Second
		return job
	}
	var runs strings.Builder
	options := scenario(hepor, fleetOf("name: a, count: 2"), vm("1", 50_000), vm("2", 100), vm("3", 50_000), vm("4", 100))
	options.Runs = &runs
	moved := must(Run(t.Context(), options))
	if moved.Migrations != 1 || moved.MovesPaid != 1 || moved.Duration.Std() != 50_000*time.Second {
		t.Errorf("got %d moves, %d paid, and an end after %v:\n%s", moved.Migrations, moved.MovesPaid, moved.Duration, &runs)
	}
	options.Policy = must(Named("no-migration"))
	// One host at full load and one off draw 210 W, and two at half load 300 W.
	if stayed := must(Run(t.Context(), options)); moved.EnergyKWh > 0.72*stayed.EnergyKWh {
		t.Errorf("got %v kWh with the move and %v without", moved.EnergyKWh, stayed.EnergyKWh)
	}
}

func TestNoMigrateHookOverfillsAHost(t *testing.T) {
	options := workday(Policy{Name: "crowd", Migrate: func(r *Round) {
		for _, h := range r.Hosts {
			for _, task := range h.Tasks {
				r.Move(task, r.Hosts[0], true)
				r.Move(task, &Host{}, true)
			}
		}
	}})
	options.Trace = must(synthetic.Mix(1, options.Trace))
	if s := must(Run(t.Context(), options)); s.Migrations == 0 || s.OverloadPercent > 0 {
		t.Errorf("%d migrations overloaded hosts for %v%% of their time", s.Migrations, s.OverloadPercent)
	}
}
