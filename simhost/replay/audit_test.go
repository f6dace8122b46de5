package replay

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/synthetic"
	"github.com/heporcloud/hepor/simhost/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fleetOf makes hosts with round figures: 100 W idle, 25 W for each of four cores, and 10 W off.
func fleetOf(entries ...string) *fleet.Fleet {
	return must(fleet.Parse("test", []byte(`
reference_mhz: 2000
defaults:
  cores: 4
  mhz: 2000
  memory: 4GiB
  watts: [100, 200]
  off_watts: 10
  boot: {time: 100s, watts: 150}
  shutdown: {time: 10s, watts: 50}
hosts:
  - {`+strings.Join(entries, "}\n  - {")+"}\n")))
}

// gang is a job of one-core tasks whose user knows its runtime. Times are in seconds.
func gang(id string, submit, runtime, tasks int) trace.Job {
	return trace.Job{
		ID: id, Submit: time.Duration(submit) * time.Second, Runtime: time.Duration(runtime) * time.Second,
		Requested: time.Duration(runtime) * time.Second, Tasks: tasks, Each: protocol.Resources{CPU: protocol.Core},
		Gang: true,
	}
}

func scenario(policy string, f *fleet.Fleet, jobs ...trace.Job) Options {
	return Options{Fleet: f, Trace: &trace.Trace{Jobs: jobs}, Policy: must(Named(policy))}
}

// workday is the synthetic workload's first day and a half, on a small mixed fleet.
func workday(policy Policy) Options {
	f := fleetOf("name: old, count: 3, cores: 12, watts: [120, 210, 280], groups: [cellar]",
		"name: new, count: 3, cores: 16, mhz: 3000, watts: [60, 240]",
		"name: small, count: 4, cores: 8, mhz: 1600, watts: [8, 25], off_watts: 1, boot: {time: 20s, watts: 15}, "+
			"shutdown: {time: 4s, watts: 8}")
	log := synthetic.Workload(1, must(f.Hosts(1)))
	log.Jobs = slices.DeleteFunc(log.Jobs, func(j trace.Job) bool { return j.Submit > 36*time.Hour })
	return Options{Fleet: f, Trace: log, Policy: policy}
}

func forEachPolicy(t *testing.T, test func(*testing.T, Policy)) {
	t.Helper()
	for _, policy := range Policies() {
		t.Run(policy.Name, func(t *testing.T) {
			t.Parallel()
			test(t, policy)
		})
	}
}

// record is a replay as its files tell it. Times are in seconds.
type record struct {
	*Summary
	runsText, powerText string
	runs                []runRow
	changes             []powerRow
	// peak is the most that the fleet ("") and each group drew.
	peak map[string]float64
}

type runRow struct {
	job, host         string
	cores, start, end float64
}

type powerRow struct {
	host  string
	at    float64
	power protocol.Power
}

// play runs a replay, and fails the test if its files tell of something impossible or disagree with its summary.
func play(t *testing.T, options Options) *record {
	t.Helper()
	var runs, power bytes.Buffer
	options.Runs, options.Power = &runs, &power
	summary, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	r := &record{Summary: summary, runsText: runs.String(), powerText: power.String(), peak: map[string]float64{}}
	number := func(text string) float64 { return must(strconv.ParseFloat(text, 64)) }
	for _, row := range must(csv.NewReader(&runs).ReadAll())[1:] {
		r.runs = append(r.runs, runRow{row[0], row[1], number(row[2]), number(row[3]), number(row[4])})
	}
	for _, row := range must(csv.NewReader(&power).ReadAll())[1:] {
		r.changes = append(r.changes, powerRow{row[0], number(row[1]), protocol.Power(row[2])})
	}
	r.auditJobs(t, &options)
	r.auditHosts(t, must(options.Fleet.Hosts(cmp.Or(options.Scale, 1))))
	return r
}

func (r *record) auditJobs(t *testing.T, options *Options) {
	t.Helper()
	parts := map[string][]runRow{}
	for _, run := range r.runs {
		parts[run.job] = append(parts[run.job], run)
	}
	if len(parts) != r.Jobs {
		t.Fatalf("%d jobs ran, and the summary has %d", len(parts), r.Jobs)
	}
	kept := slices.DeleteFunc(slices.Clone(options.Trace.Jobs), func(j trace.Job) bool { return parts[j.ID] == nil })
	for _, job := range kept {
		cores := 0.0
		for _, part := range parts[job.ID] {
			cores += part.cores
			if first := parts[job.ID][0]; job.Gang && (part.start != first.start || part.end != first.end) {
				t.Fatalf("the gang is split in time: %v", parts[job.ID])
			}
			if part.start < (job.Submit - kept[0].Submit).Seconds() {
				t.Fatalf("%v starts before it is submitted", part)
			}
		}
		near(t, "the cores of job "+job.ID, cores, float64(job.Tasks)*job.Each.CPU.Cores())
	}
}

var nextPower = map[protocol.Power]protocol.Power{
	protocol.PowerOn: protocol.PowerStopping, protocol.PowerStopping: protocol.PowerOff,
	protocol.PowerOff: protocol.PowerBooting, protocol.PowerBooting: protocol.PowerOn,
}

// auditHosts sweeps over the two files, and works out the energy afresh.
func (r *record) auditHosts(t *testing.T, hosts []fleet.Host) {
	t.Helper()
	type step struct {
		powerRow
		cores float64
	}
	var steps []step
	for _, change := range r.changes {
		steps = append(steps, step{powerRow: change})
	}
	for _, run := range r.runs {
		steps = append(steps, step{powerRow{host: run.host, at: run.start}, run.cores},
			step{powerRow{host: run.host, at: run.end}, -run.cores})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })

	powers, busy := map[string]protocol.Power{}, map[string]float64{}
	for _, h := range hosts {
		powers[string(h.Name)] = protocol.PowerOn
		if h.StartOff {
			powers[string(h.Name)] = protocol.PowerOff
		}
	}
	var joules, now float64
	for _, s := range steps {
		if s.at > now {
			drawn := map[string]float64{}
			for _, h := range hosts {
				power, cores := powers[string(h.Name)], busy[string(h.Name)]
				if cores > h.Facts.Capacity.CPU.Cores()+1e-6 || cores > 1e-6 && power != protocol.PowerOn {
					t.Fatalf("at %.3f s %s is %s and holds %g of %v cores", now, h.Name, power, cores, h.Facts.Capacity.CPU)
				}
				for _, group := range append([]string{""}, h.Groups...) {
					drawn[group] += float64(wattsOf(&h, power, cores))
				}
			}
			for group, watts := range drawn {
				r.peak[group] = max(r.peak[group], watts)
			}
			joules, now = joules+drawn[""]*(s.at-now), s.at
		}
		busy[s.host] += s.cores
		if s.power != "" {
			if s.power != nextPower[powers[s.host]] {
				t.Fatalf("at %.3f s %s goes from %s to %s", s.at, s.host, powers[s.host], s.power)
			}
			powers[s.host] = s.power
		}
	}
	near(t, "the summary's joules", r.EnergyKWh*3.6e6, joules)
	near(t, "the summary's peak", float64(r.PeakWatts), r.peak[""])
	near(t, "the summary's duration", r.Duration.Std().Seconds(), now)
}

func wattsOf(h *fleet.Host, power protocol.Power, cores float64) protocol.Watts {
	switch power {
	case protocol.PowerOn:
		return h.Power.Watts.At(cores / h.Facts.Capacity.CPU.Cores())
	case protocol.PowerBooting:
		return h.Power.Boot.Watts
	case protocol.PowerStopping:
		return h.Power.Shutdown.Watts
	default:
		return h.Power.OffWatts
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 1e-6*math.Abs(want)+1e-9) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// run returns the first row of a job.
func (r *record) run(job string) runRow {
	return r.runs[slices.IndexFunc(r.runs, func(run runRow) bool { return run.job == job })]
}
