package sizing

import (
	"math/bits"
	"time"
)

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
// of day, the better first. Where there is none, it takes the most similar of all. Later runs win ties.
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
