package replay

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

func TestEnergyAndTimesAreThoseOfArithmetic(t *testing.T) {
	r := play(t, scenario("always-on", fleetOf("name: a"), gang("1", 0, 1000, 2), gang("2", 400, 500, 4)))

	if want := "job,host,cores,start,end\n1,a-1,2,0.000,1000.000\n2,a-1,4,1000.000,1500.000\n"; r.runsText != want {
		t.Errorf("runs.csv is\n%swant\n%s", r.runsText, want)
	}
	if r.powerText != "host,time,state\n" {
		t.Errorf("a host that stays on has the changes\n%s", r.powerText)
	}
	near(t, "energy", r.EnergyKWh, (150*1000+200*500)/3.6e6)
	near(t, "mean wait", r.MeanWait.Std().Seconds(), (0+600)/2)
	near(t, "longest wait", r.MaxWait.Std().Seconds(), 600)
	near(t, "mean turnaround", r.MeanTurnaround.Std().Seconds(), (1000+1100)/2)
	near(t, "ERP", r.ERP, 250_000/3.6e6*1050/3600)
}

func TestIdleTimeoutSleepsAfter600Seconds(t *testing.T) {
	r := play(t, scenario("idle-timeout", fleetOf("name: a"),
		gang("1", 0, 100, 4), gang("just in time", 699, 101, 4), gang("late", 5000, 100, 4)))

	want := []powerRow{
		{"a-1", 1400, protocol.PowerStopping}, {"a-1", 1410, protocol.PowerOff},
		{"a-1", 5000, protocol.PowerBooting}, {"a-1", 5100, protocol.PowerOn},
	}
	if !slices.Equal(r.changes, want) || r.run("just in time").start != 699 || r.run("late").start != 5100 ||
		r.Boots != 1 {
		t.Errorf("got %d boots and\n%s%s", r.Boots, r.powerText, r.runsText)
	}
	const working, idle, switching, off = 301 * 200, (599 + 600) * 100, 10*50 + 100*150, 3590 * 10
	near(t, "idle", r.IdleKWh, idle/3.6e6)
	near(t, "switching", r.SwitchingKWh, switching/3.6e6)
	near(t, "off", r.OffKWh, off/3.6e6)
	near(t, "energy", r.EnergyKWh, (working+idle+switching+off)/3.6e6)
}

func TestBaselinesChooseHostsAsSlurmWould(t *testing.T) {
	for policy, want := range map[string]string{"idle-timeout": "wasteful-1", "idle-timeout-efficient": "frugal-1"} {
		f := fleetOf("name: asleep, start: off, watts: [5, 10]", "name: wasteful", "name: frugal, watts: [50, 100]")
		if got := play(t, scenario(policy, f, gang("1", 0, 100, 1))).run("1"); got.host != want || got.start != 0 {
			t.Errorf("%s: got %v, want it on %s at once", policy, got, want)
		}
	}
}

func TestAHostWithoutABMCStaysOn(t *testing.T) {
	for _, policy := range Policies() {
		r := play(t, scenario(policy.Name, fleetOf("name: a, bmc: none"), gang("1", 0, 10, 1), gang("2", 90_000, 10, 1)))
		if len(r.changes) > 0 {
			t.Errorf("%s: got the changes %v", policy.Name, r.changes)
		}
	}
}

func TestAGangKeepsThePaceOfItsSlowestHost(t *testing.T) {
	f, job := fleetOf("name: fast, mhz: 4000", "name: slow, mhz: 1000"), gang("1", 0, 100, 8)
	r := play(t, scenario("always-on", f, job))
	if want := []runRow{{"1", "fast-1", 4, 0, 200}, {"1", "slow-1", 4, 0, 200}}; !slices.Equal(r.runs, want) {
		t.Errorf("a gang ran as %v, want %v", r.runs, want)
	}
	job.Gang = false
	r = play(t, scenario("always-on", f, job))
	if want := []runRow{{"1", "fast-1", 4, 0, 50}, {"1", "slow-1", 4, 0, 200}}; !slices.Equal(r.runs, want) {
		t.Errorf("separate tasks ran as %v, want %v", r.runs, want)
	}
}

func TestMemoryLimitsWhatAHostHolds(t *testing.T) {
	first, second := gang("1", 0, 100, 1), gang("2", 0, 100, 1)
	first.Each.Memory, second.Each.Memory = 3*protocol.GiB, 2*protocol.GiB
	if got := play(t, scenario("always-on", fleetOf("name: a"), first, second)).run("2").start; got != 100 {
		t.Errorf("5 GiB on a host of 4: the second job starts at %v, want 100", got)
	}
}

func TestEASYBackfill(t *testing.T) {
	overstated := gang("small", 20, 100, 1)
	overstated.Requested = 2000 * time.Second
	for name, c := range map[string]struct {
		head, small trace.Job
		want        float64
	}{
		"a job that ends before the head can start passes it":  {gang("head", 10, 100, 4), gang("small", 20, 900, 2), 20},
		"a job that would delay the head waits":                {gang("head", 10, 100, 4), gang("small", 20, 1100, 2), 1100},
		"a long job passes on cores that the head leaves":      {gang("head", 10, 100, 3), gang("small", 20, 5000, 1), 20},
		"the requested time decides, and not the true runtime": {gang("head", 10, 100, 4), overstated, 1100},
	} {
		r := play(t, scenario("always-on", fleetOf("name: a"), gang("running", 0, 1000, 2), c.head, c.small))
		if r.run("small").start != c.want || r.run("head").start != 1000 {
			t.Errorf("%s: want the head at 1000 and the small job at %v, got\n%s", name, c.want, r.runsText)
		}
	}
}

func TestTheWindowAndSkippedJobs(t *testing.T) {
	options := scenario("always-on", fleetOf("name: a"), gang("early", 0, 10, 1), gang("wide", 100, 10, 9),
		gang("first", 150, 10, 8), gang("second", 199, 10, 1), gang("late", 200, 10, 1))
	options.Scale, options.From, options.Until = 2, 100*time.Second, 200*time.Second
	options.Trace.Skipped = map[trace.Reason]int{trace.NoRuntime: 3}
	r := play(t, options)
	if r.Jobs != 2 || r.run("first").start != 0 || r.run("second").start != 49 {
		t.Errorf("time 0 should be the first kept job's submission, got\n%s", r.runsText)
	}
	if r.Skipped != 4 || r.SkippedBy[tooLarge] != 1 || len(options.Trace.Skipped) != 1 {
		t.Errorf("skipped %d: %v; the trace now has %v", r.Skipped, r.SkippedBy, options.Trace.Skipped)
	}
}

func TestHostOrders(t *testing.T) {
	firstHost := func(order HostOrder, seed uint64) string {
		options := scenario("always-on", fleetOf("name: middling", "name: best, mhz: 4000", "name: worst, mhz: 1000"),
			gang("1", 0, 10, 1))
		options.HostOrder, options.Seed = order, seed
		return play(t, options).run("1").host
	}
	for order, want := range map[HostOrder]string{
		FleetOrder: "middling-1", EfficientOrder: "best-1", WastefulOrder: "worst-1",
	} {
		if got := firstHost(order, 0); got != want {
			t.Errorf("%s: first fit takes %s, want %s", order, got, want)
		}
	}
	seen := map[string]bool{}
	for seed := range uint64(20) {
		seen[firstHost(RandomOrder, seed)] = true
	}
	if len(seen) != 3 {
		t.Errorf("twenty seeds put only %v first", seen)
	}
}

func TestTheSameInputGivesTheSameBytes(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		options := workday(policy)
		options.HostOrder, options.Seed = RandomOrder, 7
		a, b := play(t, options), play(t, options)
		if a.runsText != b.runsText || a.powerText != b.powerText ||
			!slices.Equal(must(json.Marshal(a.Summary)), must(json.Marshal(b.Summary))) {
			t.Error("two replays differ")
		}
	})
}

func TestHeporSavesEnergyOnTheSyntheticWorkload(t *testing.T) {
	t.Parallel()
	energy := func(policy string) float64 { return play(t, workday(must(Named(policy)))).EnergyKWh }
	if own, timeout, on := energy("hepor"), energy("idle-timeout"), energy("always-on"); own >= timeout || timeout >= on {
		t.Errorf("hepor used %.1f kWh, idle-timeout %.1f and always-on %.1f", own, timeout, on)
	}
}

// The engine keeps its accounts from agents' counters and its own model, as on a live cluster.
func TestTheEnginesAccountsAgreeWithTheWorld(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		options := workday(policy)
		w := must(newWorld(&options))
		for err := w.stepUntilIdle(); w.ended < len(w.arrivals); err = errors.Join(w.advance(), w.stepUntilIdle()) {
			if err != nil {
				t.Fatal(err)
			}
		}
		summary := w.summarise(&options)
		w.state.Apply(state.Batch{
			At: state.At(state.Time(w.now), w.origin.Add(w.now)), Entries: []state.Entry{{Command: &state.Settle{}}},
		})
		var total, off, switching float64
		for _, h := range w.state.Hosts {
			// A host that is on and idle has had no reason to report the time since its last task.
			unreported := h.Model().Watts.Idle().Over(state.Time(w.now).Sub(h.Energy.Settled))
			total += (h.Energy.Total().Total.Joules() + unreported).KWh()
			off, switching = off+h.Energy.Off.Total.Joules().KWh(), switching+h.Energy.Switching.Total.Joules().KWh()
		}
		near(t, "all energy", total, summary.EnergyKWh)
		near(t, "energy while off", off, summary.OffKWh)
		near(t, "energy while switching", switching, summary.SwitchingKWh)
	})
}

func TestAWattBudgetIsNeverExceeded(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		for group, watts := range map[string]float64{"": 1200, "cellar": 600} {
			options := workday(policy)
			options.HostOrder = WastefulOrder
			for i := range options.Trace.Jobs { // thrice the load, so that every policy wants every host
				options.Trace.Jobs[i].Submit /= 3
			}
			if free := play(t, options).peak[group]; free <= watts {
				t.Fatalf("without a budget the group %q draws only %.0f W, so one of %.0f shows nothing", group, free, watts)
			}
			options.Settings = new(protocol.DefaultSettings())
			options.Settings.Budgets = []protocol.Budget{{Group: group, Watts: protocol.Watts(watts)}}
			if r := play(t, options); r.peak[group] > watts+1e-6 || r.Jobs != len(options.Trace.Jobs) {
				t.Errorf("the group %q drew %.1f W of %.0f, and %d jobs ran", group, r.peak[group], watts, r.Jobs)
			}
		}
	})
}

// For a day small jobs arrive so that the fleet is never empty, and a job that needs all of it must get its turn.
func TestNoJobStarves(t *testing.T) {
	forEachPolicy(t, func(t *testing.T, policy Policy) {
		for name, requested := range map[string]time.Duration{"true": 20 * time.Minute, "no": 0, "low": time.Minute} {
			var jobs []trace.Job
			for at := 0; at < 24*3600; at += 200 {
				small := gang("small-"+time.Duration(at).String(), at, 1200, 1)
				small.Requested, small.User = requested, "busy"
				jobs = append(jobs, small)
				if at == 3600 {
					jobs = append(jobs, gang("wide", at, 7200, 8))
				}
			}
			options := Options{Fleet: fleetOf("name: a, count: 2"), Trace: &trace.Trace{Jobs: jobs}, Policy: policy}
			if wait := play(t, options).run("wide").start - 3600; wait > 12*3600 {
				t.Errorf("among jobs with %s estimates the wide one waited %.1f h", name, wait/3600)
			}
		}
	})
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("the disk is full") }

func TestErrorsNameTheirCause(t *testing.T) {
	for cause, spoil := range map[string]func(*Options){
		"needs a fleet and a trace":   func(o *Options) { o.Trace = nil },
		"1 are larger than the fleet": func(o *Options) { o.Trace.Jobs[0].Tasks = 5 },
		"outside the time window":     func(o *Options) { o.From = time.Hour },
		"job early of the trace":      func(o *Options) { o.Trace.Jobs = append(o.Trace.Jobs, gang("early", 1, 1, 1)) },
		`no host order "best"`:        func(o *Options) { o.HostOrder = "best" },
		"the scale -1":                func(o *Options) { o.Scale = -1 },
		"the disk is full":            func(o *Options) { o.Runs = fullDisk{} },
		"time_zone":                   func(o *Options) { o.Settings.TimeZone = "Mars/Olympus" },
		"speed_weight":                func(o *Options) { o.Settings.SpeedWeight = 2 },
		"job only never starts under this policy": func(o *Options) {
			o.Policy = Policy{Place: func(Job, []*Host) []*Host { return nil }}
		},
		"budget": func(o *Options) { o.Settings.Budgets = []protocol.Budget{{Watts: 110}} },
	} {
		options := scenario("hepor", fleetOf("name: a"), gang("only", 5, 10, 4))
		options.Settings = new(protocol.DefaultSettings())
		spoil(&options)
		if _, err := Run(t.Context(), options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got the error %v, want one that says %q", err, cause)
		}
	}
}

func TestAReplayTellsItsProgressAndCanBeStopped(t *testing.T) {
	t.Parallel()
	var jobs []trace.Job
	for i := range 10_000 {
		jobs = append(jobs, gang("job", 10*i, 5, 1))
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	options := scenario("always-on", fleetOf("name: a"), jobs...)
	options.Progress = func(ended, total int) {
		cancel()
		if ended <= 0 || ended >= total || total != len(jobs) {
			t.Errorf("%d of %d jobs are said to have ended", ended, total)
		}
	}
	if _, err := Run(ctx, options); !errors.Is(err, context.Canceled) {
		t.Errorf("got the error %v", err)
	}
}
