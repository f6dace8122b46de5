package backtest

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// MemoryScore says how well memory was sized, over the jobs that record both what they asked for and what they used.
type MemoryScore struct {
	Scored int `json:"scored"`
	Outcome
	// Perfect is what would be reserved if use were known. Baseline is the outcome of the peak rule.
	Perfect  float64 `json:"perfect"`
	Baseline Outcome `json:"baseline"`
}

// Outcome is the result of one method of sizing.
type Outcome struct {
	// Reserved is a share of what was asked for, weighted by processor time.
	Reserved float64 `json:"reserved"`
	// Short is the share of jobs that got less than they used though their request would have sufficed, and ShortTime
	// their share of the processor time.
	Short     float64 `json:"short"`
	ShortTime float64 `json:"short_time"`
}

// tally holds the sums behind an Outcome.
type tally struct{ count, weight, asked, reserved, short, shortWeight float64 }

func (t *tally) add(asked, reserved, used, weight float64) {
	t.count, t.weight, t.asked, t.reserved = t.count+1, t.weight+weight, t.asked+weight*asked, t.reserved+weight*reserved
	if reserved < used && used <= asked {
		t.short, t.shortWeight = t.short+1, t.shortWeight+weight
	}
}

func (t *tally) outcome() Outcome {
	if t.count == 0 {
		return Outcome{}
	}
	return Outcome{Reserved: t.reserved / t.asked, Short: t.short / t.count, ShortTime: t.shortWeight / t.weight}
}

// memoryOf returns what each task of a job asked for, and the most that one used.
func memoryOf(job *trace.Job) (asked, used protocol.Bytes) {
	used = job.UsedMemory
	for i := range job.Usage {
		used = max(used, job.Usage[i].Peak().Memory)
	}
	return cmp.Or(job.AskedMemory, job.Each.Memory), used
}

func requestOf(job *trace.Job) sizing.Request {
	asked, _ := memoryOf(job)
	return sizing.Request{User: job.User, Name: job.Name, Tasks: job.Tasks, Memory: asked}
}

// Memory sizes each job of a log at its submission, as a cluster does, and returns the sizes in the order of the jobs.
func Memory(log *trace.Trace) ([]protocol.Bytes, MemoryScore) {
	var (
		peaks               sizing.Peaks
		runtimes            runtime.History
		own, rule, foreseen tally
	)
	advice, sizes, latest := make([]sizing.Advice, len(log.Jobs)), make([]protocol.Bytes, len(log.Jobs)), recents{}
	inTimeOrder(log, func(i int) {
		job := &log.Jobs[i]
		advice[i] = peaks.Advise(requestOf(job), runtimes.Predict(submitted(*job)).Mean())
		sizes[i] = advice[i].Memory
		if asked, used := memoryOf(job); asked > 0 && used > 0 {
			weight, asked, used := float64(job.Tasks)*job.Runtime.Seconds(), float64(asked), float64(used)
			own.add(asked, float64(sizes[i]), used, weight)
			rule.add(asked, latest.peakRule(kindOf(job, asked), asked), used, weight)
			foreseen.add(asked, min(used, asked), used, weight)
		}
	}, func(i int, at time.Duration) {
		job := &log.Jobs[i]
		asked, used := memoryOf(job)
		runtimes.Add(runtime.Run{Job: submitted(*job), Runtime: job.Runtime, Ended: at})
		peaks.Add(requestOf(job), advice[i], used, job.Runtime)
		if used > 0 {
			latest.add(kindOf(job, float64(asked)), float64(used))
		}
	})
	return sizes, MemoryScore{
		Scored: int(own.count), Outcome: own.outcome(), Perfect: foreseen.outcome().Reserved, Baseline: rule.outcome(),
	}
}

// kind is the runs from which a baseline sizes a job.
type kind struct {
	user, name string
	asked      float64
}

func kindOf(job *trace.Job, asked float64) kind {
	return kind{job.User, job.Name, asked}
}

// recents holds the latest uses of each kind.
type recents map[kind][]float64

func (r recents) add(k kind, used float64) {
	const kept = 20
	r[k] = append(r[k][max(len(r[k])+1-kept, 0):], used)
}

// peakRule is 1.15 times the recent peak, within the request, once there have been ten runs.
func (r recents) peakRule(k kind, asked float64) float64 {
	if len(r[k]) < 10 {
		return asked
	}
	return min(1.15*slices.Max(r[k]), asked)
}

// WriteMemory writes the CSV job,memory_kb.
func WriteMemory(out io.Writer, log *trace.Trace, sizes []protocol.Bytes) error {
	return writeColumn(out, log, "memory_kb", func(i int) string {
		return strconv.FormatInt(int64((sizes[i]+protocol.KiB-1)/protocol.KiB), 10)
	})
}
