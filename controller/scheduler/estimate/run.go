package estimate

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Run is the running tasks of one placement. They share one predicted end, whatever hosts they are on.
type Run struct {
	// of is nil if the tasks are being stopped or moved away.
	of     *Estimate
	placed state.Time
	mhz    protocol.MHz
	// end is the prediction, which holds until renewAt.
	end, renewAt state.Time
}

// RunOf returns the Run of one of the job's attempts.
func (e *Estimate) RunOf(attempt *state.Attempt) *Run {
	if move := attempt.Migration(); attempt.Stop != "" || move != nil && move.Target != attempt {
		return &Run{}
	}
	placed := attempt.Placed.Time.Add(-scale(attempt.Before, Slowdown(attempt.MHz)))
	for _, r := range e.runs {
		if r.placed == placed && r.mhz == attempt.MHz {
			return r
		}
	}
	r := &Run{of: e, placed: placed, mhz: attempt.MHz}
	e.runs = append(e.runs[max(len(e.runs)-maxSharedRuns, 0):], r)
	return r
}

// End returns when the run is expected to end, which is always after now, and the time from which to ask again.
func (r *Run) End(now state.Time) (end, renewAt state.Time) {
	switch {
	case r.of == nil:
		return now.Add(leavingTime), 0
	case r.of.job.Service != nil:
		return now.Add(ServiceSpan), 0
	case now < r.renewAt:
	case r.of.byRequest: // past its estimate, a job is expected to end at any moment
		r.end = max(r.placed.Add(scale(r.of.Span, Slowdown(r.mhz))), now.Add(time.Second))
		r.renewAt = r.end - state.Time(time.Second)
	default:
		elapsed := now.Sub(r.placed)
		left := r.of.remaining(elapsed, Slowdown(r.mhz))
		r.end, r.renewAt = now.Add(left), now.Add(min(left/2, max(elapsed/2, time.Second)))
	}
	return r.end, r.renewAt
}

// Permanent reports whether the run is a service's replica that is not being stopped.
func (r *Run) Permanent() bool { return r.of != nil && r.of.job.Service != nil }

// WithinDeclared reports whether the run's job declared a duration, and has not exceeded it. r may be nil.
func (r *Run) WithinDeclared(now state.Time) bool {
	return r != nil && r.of != nil && r.of.Declared != 0 && r.placed.Add(scale(r.of.Declared, Slowdown(r.mhz))) > now
}
