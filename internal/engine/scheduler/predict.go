package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/protocol"
)

// shortest keeps a prediction of nothing from making every choice look free.
const shortest = 10 * time.Millisecond

// spanQuantile is the chance with which a job should end within the time for which room is kept.
const spanQuantile = 0.8

// forecast is what is predicted of a job, at state.ReferenceMHz.
type forecast struct {
	prediction runtime.Prediction
	// mean is the runtime by which energy is reckoned, and span the one for which room is kept.
	mean, span time.Duration
	// paces are the job's runtimes on each model, as multiples of those at the reference clock.
	paces       []float64
	predictedAt state.Time
}

// run is a placement that is under way.
type run struct {
	entry  *entry
	placed state.Time
	mhz    protocol.MHz
	// end is the prediction, which holds until renewAt.
	end, renewAt state.Time
}

func (s *Scheduler) predict(e *entry) {
	features := e.job.Features()
	e.paces, e.predictedAt = e.paces[:0], s.state.Clock.Time
	if s.policy.Order != nil {
		e.mean = features.Requested
		if e.mean == 0 { // without some estimate EASY could not backfill at all
			e.mean = s.state.Runtimes.LastTwo(features)
		}
		e.span = e.mean
		return
	}
	e.prediction = s.state.Runtimes.Predict(features)
	e.mean = max(e.prediction.Mean(), shortest)
	e.span = max(e.prediction.Quantile(spanQuantile), shortest)
}

// refresh predicts again for a job that has waited long enough for others of its kind to have ended.
func (s *Scheduler) refresh(e *entry) {
	if age := s.state.Clock.Time.Sub(e.predictedAt); age > e.mean/4 && age > e.predictedAt.Sub(e.job.Submitted.Time)/4 {
		s.predict(e)
	}
}

func slowdown(clock protocol.MHz) float64 { return float64(state.ReferenceMHz) / float64(clock) }

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// tryEvery is how often, in jobs, a kind of job is tempted onto a model where it has never run, and tryBonus how much
// faster than its clock that model is then taken to be.
const (
	tryEvery = 32
	tryBonus = 0.8
)

// leastDifference is the factor by which a learnt pace must differ from the clock's to be believed. Smaller ones are
// mostly the scatter of the runs themselves, and chasing them spreads work over more hosts.
const leastDifference = 1.3

// pace returns how much longer than at the reference clock a job takes on a host. It starts from the first model that
// the job's kind has run on, and carries the runtime from there to the others by Eq. 6-8.
func (s *Scheduler) pace(e *entry, n *Node) float64 {
	if n.model < len(e.paces) {
		return e.paces[n.model]
	}
	speeds, features := &s.state.Speeds, e.job.Features()
	known := slices.IndexFunc(s.models, func(m model) bool { return !speeds.Untried(features, m.place) })
	e.paces = e.paces[:0]
	for _, to := range s.models {
		pace := slowdown(to.mhz)
		switch {
		case known < 0:
		case e.job.ID%tryEvery == 0 && speeds.Untried(features, to.place):
			pace *= tryBonus
		default:
			from := s.models[known]
			there := scale(e.mean, slowdown(from.mhz))
			learnt := float64(speeds.Transfer(features, there, from.place, to.place, pace/slowdown(from.mhz))) / float64(e.mean)
			if learnt > pace*leastDifference || learnt < pace/leastDifference {
				pace = learnt
			}
		}
		e.paces = append(e.paces, pace)
	}
	return e.paces[n.model]
}

// runOf returns the record that an attempt shares with the others of its placement.
func (e *entry) runOf(attempt *state.Attempt) *run {
	for _, r := range e.runs {
		if r.placed == attempt.Placed.Time && r.mhz == attempt.MHz {
			return r
		}
	}
	const kept = 4 // an array's older placements just get a record on each host
	r := &run{entry: e, placed: attempt.Placed.Time, mhz: attempt.MHz}
	e.runs = append(e.runs[max(len(e.runs)-kept, 0):], r)
	return r
}

// predictEnd returns when a run is expected to end, which is always after now.
func (s *Scheduler) predictEnd(r *run) state.Time {
	if s.now < r.renewAt {
		return r.end
	}
	e, factor, elapsed := r.entry, slowdown(r.mhz), s.now.Sub(r.placed)
	if s.policy.Order != nil { // past its estimate, a job is expected to end at any moment
		r.end = max(r.placed.Add(scale(e.span, factor)), s.now.Add(time.Second))
		r.renewAt = r.end - state.Time(time.Second)
		return r.end
	}
	left := max(scale(e.prediction.Remaining(scale(elapsed, 1/factor)), factor), elapsed/20, shortest)
	if limit := e.job.Spec.TimeLimit.Std(); limit > 0 {
		left = min(left, max(limit-elapsed, time.Second))
	}
	r.end, r.renewAt = s.now.Add(left), s.now.Add(min(left/2, max(elapsed/2, time.Second)))
	return r.end
}
