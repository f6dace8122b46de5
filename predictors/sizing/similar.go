// Package sizing estimates what the tasks of a recurring job need, and which of them will straggle.
//
// Estimate follows Panneerselvam, Liu and Antonopoulos, "An Approach to Optimise Resource Provision with
// Energy-awareness in Datacentres by Combating Task Heterogeneity", whose equations the comments cite. It sizes CPU.
// Memory, of which too little kills, is sized by Peaks. The package is pure, and knows no cluster.
package sizing

import (
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Job is what is known of a job when it is submitted. Its sizes are what each task asks for.
type Job struct {
	Tasks  int            `json:"tasks"`
	Cores  protocol.CPU   `json:"cores"`
	Memory protocol.Bytes `json:"memory_bytes,omitempty"`
	// Class is higher for a job that is more sensitive to latency.
	Class    int `json:"class,omitempty"`
	Priority int `json:"priority,omitempty"`
	// Submitted counts from any fixed moment.
	Submitted time.Duration `json:"submitted_ns"`
}

// Use is what one task used. The zero Use stands for a task that was not measured.
type Use struct {
	// Rate is the mean over Duration.
	Rate     protocol.CPU  `json:"r,omitempty"`
	Duration time.Duration `json:"d,omitempty"`
}

// Total returns the processor time.
func (u Use) Total() time.Duration { return time.Duration(u.Rate.Cores() * float64(u.Duration)) }

// Ending is the worst that befell a task of a run.
type Ending int

// The endings.
const (
	Finished Ending = iota
	// Evicted tasks were stopped or lost by the cluster, and Killed ones failed or were cancelled.
	Evicted
	Killed
)

// Run is an earlier run of a job.
type Run struct {
	Job
	Ending Ending `json:"ending,omitempty"`
	// Used is by task.
	Used []Use `json:"used"`
}

// similarity is the score of Table 1. There an equal number of tasks scores 0, and every other match 1.
func similarity(job Job, run *Run) int {
	score := -distance(job.Tasks, run.Tasks)
	for _, apart := range [...]int{
		distance(job.Class, run.Class), distance(job.Priority, run.Priority),
		doublings(int64(job.Cores), int64(run.Cores)), doublings(int64(job.Memory), int64(run.Memory)),
	} {
		if apart == 0 {
			score++
		}
		score -= apart
	}
	switch run.Ending {
	case Finished:
		return score + 1
	case Evicted:
		return score - 1
	default:
		return score - 2
	}
}

func distance(a, b int) int { return max(a-b, b-a) }

// doublings is how far apart two requests are. The paper gives no unit for that.
func doublings(a, b int64) int {
	if a == b {
		return 0
	}
	return max(distance(bits.Len64(uint64(a)), bits.Len64(uint64(b))), 1)
}

const day = 24 * time.Hour

// recurs reports whether an age is within an hour of a whole number of periods, and at least one.
func recurs(age, period time.Duration) bool {
	return age >= period-time.Hour && (age+time.Hour)%period <= 2*time.Hour
}

// choose returns the most similar run at this time on this day of the week, and the most similar other one at this time
// of day, the better first. Where there is none, the most similar of all stands in. Later runs win ties.
func choose(job Job, earlier []Run, tasks int) (first, second *Run) {
	best := func(period time.Duration, taken *Run) (found *Run) {
		for i := range earlier {
			run := &earlier[i]
			if run != taken && run.measured(tasks) && (period == 0 || recurs(job.Submitted-run.Submitted, period)) &&
				(found == nil || similarity(job, run) >= similarity(job, found)) {
				found = run
			}
		}
		return found
	}
	first = best(7*day, nil)
	second = best(day, first)
	if first == nil {
		first = best(0, second)
	}
	if second == nil {
		second = best(0, first)
	}
	if first == nil || second == nil {
		return nil, nil
	}
	if lead := similarity(job, first) - similarity(job, second); lead < 0 ||
		lead == 0 && second.Submitted > first.Submitted {
		return second, first
	}
	return first, second
}

// measured reports whether any of the run's first tasks was.
func (r *Run) measured(tasks int) bool {
	for _, use := range r.Used[:min(tasks, len(r.Used))] {
		if use.Duration > 0 {
			return true
		}
	}
	return false
}
