package contracts

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
)

// Rates is a price or a carbon intensity in equal cells of time. The last cell goes on for ever.
type Rates struct {
	from state.Time
	step time.Duration
	// sums holds the integral up to each cell's start, in seconds, and one more for the last cell's end.
	sums []float64
}

// Clear gives every joule the same weight.
func (r *Rates) Clear(now state.Time) { r.from, r.sums = now, r.sums[:0] }

// Sample fills r up to a time from the mean rate of each cell. Cells begin at round wall times, where prices change,
// and are the finer the shorter the window is.
func (r *Rates) Sample(now state.Moment, window time.Duration, until state.Time, mean func(_, _ time.Time) float64) {
	steps := [...]time.Duration{
		time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour,
		3 * time.Hour,
	}
	for _, step := range steps {
		r.step = step
		if window <= r.step*maxStarts && until.Sub(now.Time) <= r.step*maxCells {
			break
		}
	}
	wall := now.Wall().Truncate(r.step)
	r.from, r.sums = now.Time.Add(wall.Sub(now.Wall())), append(r.sums[:0], 0)
	for at := r.from; at <= until && len(r.sums) <= maxCells; at, wall = at.Add(r.step), wall.Add(r.step) {
		r.sums = append(r.sums, r.sums[len(r.sums)-1]+(mean(wall, wall.Add(r.step))+minRate)*r.step.Seconds())
	}
}

// upTo returns the integral of the rate from some fixed time, in seconds.
func (r *Rates) upTo(at state.Time) float64 {
	if len(r.sums) < 2 {
		return float64(at-r.from) / float64(time.Second)
	}
	position := float64(at-r.from) / float64(r.step)
	cell := min(max(int(position), 0), len(r.sums)-2)
	return r.sums[cell] + (r.sums[cell+1]-r.sums[cell])*(position-float64(cell))
}

// boundaries appends the times between two others at which the rate may change.
func (r *Rates) boundaries(into []state.Time, after, before state.Time) []state.Time {
	for i := range r.sums {
		if at := r.from.Add(r.step * time.Duration(i)); at >= before {
			break
		} else if at > after {
			into = append(into, at)
		}
	}
	return into
}
