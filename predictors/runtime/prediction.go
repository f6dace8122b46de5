package runtime

import (
	"math"
	"time"
)

// Prediction is the distribution of a job's runtime. The zero value predicts no time at all.
type Prediction struct {
	// Point is the single best guess, as judged by min(guess, truth) / max(guess, truth).
	Point time.Duration
	// Spread is the standard deviation of the runtime's natural logarithm: 0.1 means about 10%.
	Spread float64
	// Runs counts the finished jobs that were consulted. With none, Point is the requested time or a default.
	Runs int

	// likely holds the mean of each sixteenth of the distribution, in rising order, in milliseconds.
	likely [parts]float32
	// limit is the requested time, or 0.
	limit time.Duration
}

// Exactly returns the prediction for a job whose runtime is known.
func Exactly(runtime time.Duration) Prediction {
	runtime = min(max(runtime, 0), maxRuntime)
	p := Prediction{Point: runtime, limit: runtime}
	for i := range p.likely {
		p.likely[i] = float32(runtime.Seconds() * 1000)
	}
	return p
}

// uninformed is the prediction without any history: spread widely around the guess, and never above a request.
func uninformed(job Job) Prediction {
	var votes [parts]vote
	guess := float32(span(job.guess()))
	for i := range votes {
		runtime := guess * exp2(float32(i-parts/2)/2)
		if job.Requested > 0 {
			runtime = min(runtime, guess)
		}
		votes[i] = vote{runtime, 1}
	}
	p := summarise(votes[:])
	p.Point, p.limit = job.guess(), min(max(job.Requested, 0), maxRuntime)
	return p
}

// summarise condenses votes that are sorted by runtime.
func summarise(votes []vote) Prediction {
	var total, sum, squares float64
	for _, v := range votes {
		weight, log := float64(v.weight), float64(octaves(v.runtime))*math.Ln2
		total, sum, squares = total+weight, sum+weight*log, squares+weight*log*log
	}
	p := Prediction{
		Point:  fromMillis(bestPoint(votes)),
		Spread: math.Sqrt(max(squares/total-sum*sum/(total*total), 0)),
	}
	share, next := total/parts, 0
	left := float64(votes[0].weight)
	for i := range p.likely {
		mass, need := 0.0, share
		for need > left && next < len(votes)-1 {
			mass, need = mass+left*float64(votes[next].runtime), need-left
			next++
			left = float64(votes[next].weight)
		}
		left -= need
		p.likely[i] = float32((mass + need*float64(votes[next].runtime)) / share)
	}
	return p
}

func fromMillis(count float64) time.Duration {
	return time.Duration(math.Round(min(count, float64(toMillis(maxRuntime))))) * time.Millisecond
}

// Mean returns the expected runtime, which is the one to add up for energy. A small chance of a long run can put it
// far above Point.
func (p Prediction) Mean() time.Duration {
	var sum float64
	for _, runtime := range p.likely {
		sum += float64(runtime)
	}
	return fromMillis(sum / parts)
}

// Quantile returns the runtime that the job stays within with a chance between 0 and 1.
func (p Prediction) Quantile(chance float64) time.Duration {
	position := min(chance, 0.9999)*parts - 0.5
	if !(position > 0) {
		return fromMillis(float64(p.likely[0]))
	}
	if low := int(position); low < parts-1 {
		from, to := float64(p.likely[low]), float64(p.likely[low+1])
		return fromMillis(from + (to-from)*(position-float64(low)))
	}
	// Beyond what has been seen lies a Pareto tail: each doubling of the runtime halves the chance.
	last := float64(p.likely[parts-1])
	tail := fromMillis(last * 0.5 / (parts - 0.5 - position))
	if p.limit > 0 {
		return min(tail, max(p.limit, fromMillis(last)))
	}
	return tail
}

// Remaining returns the median of the time still to run, given that the job has not ended after elapsed. It is always
// above 0. A job that has outlived all similar ones is expected to run as long again, or until its requested time;
// one that has outlived that too, to overrun it by as much again.
func (p Prediction) Remaining(elapsed time.Duration) time.Duration {
	elapsed = min(max(elapsed, 0), maxRuntime)
	now, passed := float32(elapsed.Seconds()*1000), 0
	for passed < parts && p.likely[passed] <= now {
		passed++
	}
	var remaining time.Duration
	switch {
	case passed < parts:
		remaining = p.Quantile(float64(passed+parts)/(2*parts)) - elapsed
	case elapsed < p.limit:
		remaining = min(elapsed, p.limit-elapsed)
	default:
		remaining = max(elapsed-p.limit, elapsed/100)
	}
	return max(remaining, time.Millisecond)
}
