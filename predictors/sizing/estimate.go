package sizing

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Plan is what is expected of a job.
type Plan struct {
	Tasks []Task
	// Limits are those of a task that does not straggle.
	Limits Limits
	// Asked is the smaller CPU request of the two runs behind the plan. They say nothing of use beyond it.
	Asked protocol.CPU
}

// Task is what is expected of one task.
type Task struct {
	// Use is the dynamically weighted average.
	Use
	// Straggler marks an energy straggler: a task that both uses more CPU and runs longer than its job's others. It goes
	// by the mean of the recent runs, which on Google's logs is right more often than the paper's method.
	Straggler bool
	// Reserve is the paper's Need, or if that is more, a margin over the task's highest recent rate.
	Reserve protocol.CPU
	Paper   PaperEstimate
}

// PaperEstimate is the result of the paper's method alone.
type PaperEstimate struct {
	Straggler bool
	// Margin is from 1.3 to 1.5, and Need the CPU to provide with it (Eq. 31).
	Margin float64
	Need   protocol.CPU
}

func blend(leading, other float64) float64 { return leadingWeight*leading + (1-leadingWeight)*other }

// Estimate plans a job's first tasks from its earlier runs, oldest first. It needs two that measured some of those.
func Estimate(job Job, tasks int, earlier []Run) (Plan, bool) {
	first, second := choose(job, earlier, tasks)
	if first == nil {
		return Plan{}, false
	}
	a, b := profileOf(first, tasks), profileOf(second, tasks)
	impute(a, b)
	inA, inB := a.stragglers(), b.stragglers()
	expected := average(a, b, inA)
	straggles, limits := predictStragglers(a, b, expected, inA, inB)
	slowA, slowB, slowNow := a.inefficient(), b.inefficient(), expected.inefficient()
	usual, highest := summariseRecent(earlier, tasks)
	usually := usual.stragglers()

	plan := Plan{Tasks: make([]Task, tasks), Limits: limits, Asked: min(first.Cores, second.Cores)}
	for i := range plan.Tasks {
		rate := expected.rate[i]
		if straggles[i] { // Eq. 23
			rate = max(rate, a.rate[i], b.rate[i])
		}
		// Fig. 3 and Eq. 30: the mean of three factors, by efficiency, capacity and category.
		factor := (margin(slowA[i], slowB[i]) + margin(slowNow[i], slowNow[i]) +
			margin(straggles[i] || inA[i], straggles[i] || inB[i])) / 3
		plan.Tasks[i] = Task{
			Use:       Use{Rate: cores(expected.rate[i]), Duration: seconds(expected.duration[i])},
			Straggler: usually[i], Reserve: cores(max(rate*factor, peakMargin*highest[i])),
			Paper: PaperEstimate{Straggler: straggles[i], Margin: factor, Need: cores(rate * factor)},
		}
	}
	return plan, true
}

func cores(count float64) protocol.CPU {
	return min(saturate.FromFloat[protocol.CPU](math.Round(count*float64(protocol.Core))), protocol.MaxCPU)
}

func seconds(count float64) time.Duration {
	return time.Duration(saturate.FromFloat[int64](min(math.Round(count*1000), 1<<42))) * time.Millisecond
}

// average is the dynamically weighted average of Fig. 2. The more similar run, a, has the larger weight, except for a
// task that it lacks or that straggled in it.
func average(a, b profile, outOfTrend []bool) profile {
	out := newProfile(len(a.rate))
	for i := range out.rate {
		share := leadingWeight
		if a.imputed[i] {
			share = 1 - imputedWeight
		} else if outOfTrend[i] {
			share = 1 - leadingWeight
		}
		out.rate[i] = share*a.rate[i] + (1-share)*b.rate[i]
		out.duration[i] = share*a.duration[i] + (1-share)*b.duration[i]
	}
	return out
}

// inefficient marks the tasks whose duration over their processor time is under half their job's mean (Eq. 24-29).
func (p profile) inefficient() []bool {
	efficiency, low := make([]float64, len(p.rate)), make([]bool, len(p.rate))
	for i, rate := range p.rate {
		efficiency[i] = 1 / rate
	}
	job := mean(efficiency)
	for i := range low {
		low[i] = efficiency[i] < job/2
	}
	return low
}

// margin is 1.3, and a tenth more for each of two signs that a task is unreliable.
func margin(one, another bool) float64 {
	switch {
	case one && another:
		return 1.5
	case one || another:
		return 1.4
	default:
		return 1.3
	}
}
