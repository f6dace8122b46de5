package backtest

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// measured is a run of a Google job. live is what each task used at first, by which it is judged while it runs.
type measured struct {
	sizing.Run
	live []protocol.CPU
}

// measure takes Borg's tasks as they are. The 2011 files sum a job's tasks over a day, so its hours stand for tasks.
func measure(job *trace.Job) measured {
	const stepsPerHour = int(time.Hour / trace.UseStep)
	m := measured{Run: sizing.Run{Job: sizing.Job{
		Cores: job.Each.CPU, Memory: job.Each.Memory, Priority: job.Priority, Submitted: job.Submit,
	}}}
	for _, usage := range job.Usage {
		for steps := range slices.Chunk(usage.Steps, stepsPerHour) {
			var sum protocol.CPU
			for _, step := range steps {
				sum += step.CPU
			}
			m.Used = append(m.Used, sizing.Use{
				Rate:     sum / protocol.CPU(len(steps)),
				Duration: job.Runtime / time.Duration(len(usage.Steps)) * time.Duration(len(steps)),
			})
			m.live = append(m.live, steps[0].CPU)
		}
	}
	m.Tasks = len(m.Used)
	return m
}

// expectation is what a method makes of one task, before it starts.
type expectation struct {
	need     float64
	straggle bool
}

// A method returns nil where it has too few earlier runs.
type method func(job sizing.Job, earlier []sizing.Run) []expectation

func byPlan(read func(sizing.Task) expectation) method {
	return func(job sizing.Job, earlier []sizing.Run) (all []expectation) {
		plan, _ := sizing.Estimate(job, job.Tasks, earlier)
		for _, task := range plan.Tasks {
			all = append(all, read(task))
		}
		return all
	}
}

// byRates reserves a margin over a summary of each task's rates in the latest runs. A run with fewer tasks gives its
// last. It expects those tasks to straggle whose summary is above the mean.
func byRates(runs int, margin float64, summary func([]float64) float64) method {
	return func(job sizing.Job, earlier []sizing.Run) []expectation {
		if len(earlier) < 2 {
			return nil
		}
		needs := make([]float64, job.Tasks)
		for task := range needs {
			var rates []float64
			for _, run := range earlier[max(len(earlier)-runs, 0):] {
				rates = append(rates, float64(run.Used[min(task, len(run.Used)-1)].Rate))
			}
			needs[task] = margin * summary(rates)
		}
		all, usual := make([]expectation, job.Tasks), average(needs)
		for task, need := range needs {
			all[task] = expectation{need, need > usual*(1+1e-9)}
		}
		return all
	}
}

func average(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

// hits counts verdicts on stragglers.
type hits struct{ flagged, actual, both float64 }

func (h *hits) add(flagged, actual bool) {
	count := map[bool]float64{true: 1}
	h.flagged, h.actual, h.both = h.flagged+count[flagged], h.actual+count[actual], h.both+count[flagged && actual]
}

func (h *hits) report(b *testing.B, prefix string) {
	b.ReportMetric(h.flagged, prefix+"flagged")
	b.ReportMetric(h.actual, "stragglers")
	if h.actual > 0 {
		b.ReportMetric(h.both/max(h.flagged, 1), prefix+"precision")
		b.ReportMetric(h.both/h.actual, prefix+"recall")
	}
}

// straggling applies the paper's definition. All tasks of a run here take equally long, so it goes by rate.
func straggling(run *sizing.Run, task int) bool {
	var sum protocol.CPU
	for _, use := range run.Used {
		sum += use.Rate
	}
	return run.Used[task].Rate*protocol.CPU(len(run.Used)) > sum
}

// eachRun visits the runs that have at least two earlier ones of their name.
func eachRun(log *trace.Trace, visit func(run measured, earlier []sizing.Run)) {
	const kept = 36
	earlier := map[kind][]sizing.Run{}
	inTimeOrder(log, func(i int) {
		if runs := earlier[kindOf(&log.Jobs[i], 0)]; len(runs) >= 2 {
			visit(measure(&log.Jobs[i]), runs)
		}
	}, func(i int, _ time.Duration) {
		k := kindOf(&log.Jobs[i], 0)
		earlier[k] = append(earlier[k][max(len(earlier[k])+1-kept, 0):], measure(&log.Jobs[i]).Run)
	})
}

var googleLogs = []struct{ name, file string }{
	{"Borg2019", "borg2019-usage.csv.gz"}, {"Google2011", "job-usage-5min.tar.gz"},
}

func openGoogle(tb testing.TB, file string) *trace.Trace {
	tb.Helper()
	log, err := trace.Open(testenv.Shared(tb, "data/google/"+file), trace.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return log
}

// byPeaks scores a margin over a summary of the recent memory peaks. These logs are short, so two runs are enough.
func byPeaks(log *trace.Trace, margin float64, summary func([]float64) float64) Outcome {
	var sum tally
	latest := recents{}
	inTimeOrder(log, func(i int) {
		job := &log.Jobs[i]
		if asked, used := memoryOf(job); asked > 0 && used > 0 {
			size := float64(asked)
			if peaks := latest[kindOf(job, size)]; len(peaks) >= 2 {
				size = min(margin*summary(peaks), size)
			}
			sum.add(float64(asked), size, float64(used), float64(job.Tasks)*job.Runtime.Seconds())
		}
	}, func(i int, _ time.Duration) {
		if asked, used := memoryOf(&log.Jobs[i]); used > 0 {
			latest.add(kindOf(&log.Jobs[i], float64(asked)), float64(used))
		}
	})
	return sum.outcome()
}

func BenchmarkSizingMemory(b *testing.B) {
	for _, source := range googleLogs {
		b.Run(source.name, func(b *testing.B) {
			log := openGoogle(b, source.file)
			var score MemoryScore
			for b.Loop() {
				_, score = Memory(log)
			}
			b.ReportMetric(score.Perfect, "perfect")
			reportOutcome(b, "", score.Outcome)
			reportOutcome(b, "average-", byPeaks(log, 1.3, average))
			reportOutcome(b, "rule-", byPeaks(log, 1.15, slices.Max))
		})
	}
}

// BenchmarkSizingCores scores reservations of CPU, and stragglers as predicted before the start.
func BenchmarkSizingCores(b *testing.B) {
	for _, source := range googleLogs {
		for _, m := range []struct {
			name   string
			expect method
		}{
			{"hepor", byPlan(func(t sizing.Task) expectation { return expectation{float64(t.Reserve), t.Straggler} })},
			{"paper", byPlan(func(t sizing.Task) expectation { return expectation{float64(t.Paper.Need), t.Paper.Straggler} })},
			{"moving-average", byRates(16, 1.3, average)},
			{"peak-rule", byRates(16, 1.15, slices.Max)},
			// These two reserve about as much as Hepor on the 2011 log.
			{"moving-average-1.45", byRates(16, 1.45, average)},
			{"peak-rule-1.25", byRates(16, 1.25, slices.Max)},
		} {
			b.Run(source.name+"/"+m.name, func(b *testing.B) {
				log := openGoogle(b, source.file)
				var sum tally
				var found hits
				for b.Loop() {
					sum, found = tally{}, hits{}
					eachRun(log, func(run measured, earlier []sizing.Run) {
						for i, task := range m.expect(run.Job, earlier) {
							asked, used := float64(run.Cores), run.Used[i]
							sum.add(asked, min(task.need, asked), float64(used.Rate), used.Duration.Seconds())
							found.add(task.straggle, straggling(&run.Run, i))
						}
					})
				}
				b.ReportMetric(sum.count, "tasks")
				reportOutcome(b, "", sum.outcome())
				found.report(b, "")
			})
		}
	}
}

// BenchmarkSizingWhileRunning judges each task by its first five minutes (Eq. 21).
func BenchmarkSizingWhileRunning(b *testing.B) {
	for _, source := range googleLogs {
		b.Run(source.name, func(b *testing.B) {
			log := openGoogle(b, source.file)
			var own, paper hits
			for b.Loop() {
				own, paper = hits{}, hits{}
				eachRun(log, func(run measured, earlier []sizing.Run) {
					plan, _ := sizing.Estimate(run.Job, run.Tasks, earlier)
					for i, rate := range run.live {
						own.add(plan.Limits.Straggles(rate), straggling(&run.Run, i))
						paper.add(rate > plan.Limits.Rate, straggling(&run.Run, i))
					}
				})
			}
			own.report(b, "")
			paper.report(b, "paper-")
		})
	}
}
