package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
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
	// longSpan is the runtime within which the job is all but certain to end.
	longSpan time.Duration
	// paces are the job's runtimes on each model, as multiples of those at the reference clock.
	paces       []float64
	predictedAt state.Time
}

// leavingTime is how long a task that is being stopped or moved is expected to hold its host.
const leavingTime = 10 * time.Second

// run is a placement that is under way.
type run struct {
	entry  *entry
	placed state.Time
	mhz    protocol.MHz
	// leaving marks tasks that are being stopped or moved away.
	leaving bool
	// end is the prediction, which holds until renewAt.
	end, renewAt state.Time
}

func (s *Scheduler) predict(e *entry) {
	if e.job.Service != nil {
		s.predictService(e)
		return
	}
	features := e.job.Features()
	e.paces, e.predictedAt = e.paces[:0], s.state.Clock.Time
	if s.policy.Order != nil {
		e.mean = features.Requested
		if e.mean == 0 { // without some estimate EASY could not backfill at all
			e.mean = s.predictors.Runtimes.LastTwo(features)
		}
		e.span = e.mean
		return
	}
	if e.believe() {
		return
	}
	e.prediction = s.predictors.Runtimes.Predict(features)
	e.mean = max(e.prediction.Mean(), shortest)
	e.span, e.longSpan = max(e.prediction.Quantile(spanQuantile), shortest), max(e.prediction.Quantile(0.99), shortest)
}

// believe replaces the prediction of a job that declares its duration.
func (e *entry) believe() bool {
	if e.declared = contracts.Declared(&e.job.Spec); e.declared == 0 {
		return false
	}
	e.declared = max(e.declared, shortest)
	e.prediction = runtime.Exactly(e.declared)
	e.prediction.Runs = 1
	e.mean, e.span, e.longSpan = e.declared, e.declared, e.declared
	return true
}

// refresh predicts again for a job that has waited long enough for others of its kind to have ended.
func (s *Scheduler) refresh(e *entry) {
	if age := s.state.Clock.Time.Sub(e.predictedAt); age > e.mean/4 && age > e.predictedAt.Sub(e.job.Submitted.Time)/4 {
		s.predict(e)
		e.demand = nil
	}
}

func slowdown(clock protocol.MHz) float64 { return float64(state.ReferenceMHz) / float64(clock) }

func scale(d time.Duration, factor float64) time.Duration { return protocol.ScaleDuration(d, factor) }

// tryEvery is how often, in jobs, a kind of job is tempted onto a model where it has never run, and tryBonus how much
// faster than its clock that model is then taken to be.
const (
	tryEvery = 128
	tryBonus = 0.8
)

// minDifference is the factor by which a learnt pace must differ from the clock's to be believed. Smaller ones are
// mostly the scatter of the runs themselves, and chasing them spreads work over more hosts.
const minDifference = 1.3

// overhead is how much longer than a process a task is taken to run on a platform, until runs show otherwise. These are
// round assumptions, there to make the lighter platform win a tie.
func overhead(platform protocol.Platform) float64 {
	switch platform {
	case protocol.Container:
		return 1.01
	case protocol.VM:
		return 1.05
	case protocol.VMContainer:
		return 1.06
	default:
		return 1
	}
}

// pace returns how much longer than at the reference clock a job takes on a host, on the platform with this index in
// its list. It starts from the first pairing of model and platform that the job's kind has run on, and carries the
// runtime from there to the others by Eq. 6-8.
func (s *Scheduler) pace(e *entry, n *Node, platform int) float64 {
	accepted := e.job.Spec.Platforms
	if at := n.model*len(accepted) + platform; at < len(e.paces) {
		return e.paces[at]
	}
	speeds, features, places := s.predictors.Speeds, e.job.Features(), s.search.places[:0]
	e.paces = e.paces[:0]
	for i := range s.models {
		for _, platform := range accepted {
			places = append(places, s.models[i].place(platform))
			e.paces = append(e.paces, slowdown(s.models[i].mhz)*overhead(platform))
		}
	}
	s.search.places = places
	if known := slices.IndexFunc(places, func(p string) bool { return !speeds.Untried(features, p) }); known >= 0 &&
		e.declared == 0 {
		base := e.paces[known]
		for i, pace := range e.paces {
			there := speeds.Transfer(features, scale(e.mean, base), places[known], places[i], pace/base)
			learnt := float64(max(there, 1)) / float64(max(e.mean, 1))
			if e.job.ID%tryEvery == 0 && speeds.Untried(features, places[i]) {
				e.paces[i] *= tryBonus
			} else if learnt > pace*minDifference || learnt < pace/minDifference {
				e.paces[i] = learnt
			}
		}
	}
	return e.paces[n.model*len(accepted)+platform]
}

// Slowdown returns how many times as long the rest of an attempt would take on another host and platform.
func (s *Scheduler) Slowdown(attempt *state.Attempt, from, to *Node, platform protocol.Platform) float64 {
	e := s.entries[attempt.Job().ID]
	accepted := e.job.Spec.Platforms
	return s.pace(e, to, slices.Index(accepted, platform)) / s.pace(e, from, slices.Index(accepted, attempt.Platform))
}

// Remaining returns how long an attempt is expected to go on.
func (s *Scheduler) Remaining(attempt *state.Attempt, now state.Time) time.Duration {
	e, factor := s.entries[attempt.Job().ID], slowdown(attempt.MHz)
	if s.policy.Order != nil && e.prediction.Point == 0 {
		e.prediction = s.predictors.Runtimes.Predict(e.job.Features())
	}
	return e.remaining(scale(attempt.Before, factor)+now.Sub(attempt.Placed.Time), factor)
}

func (e *entry) remaining(elapsed time.Duration, factor float64) time.Duration {
	if left := scale(e.declared, factor) - elapsed; left > 0 {
		return left
	}
	left := max(scale(e.prediction.Remaining(scale(elapsed, 1/factor)), factor), elapsed/20, shortest)
	if limit := e.job.Spec.TimeLimit.Std(); limit > 0 {
		left = min(left, max(limit-elapsed, time.Second))
	}
	return left
}

// runOf returns the record that an attempt shares with the others of its placement.
func (e *entry) runOf(attempt *state.Attempt) *run {
	if move := attempt.Migration(); attempt.Stop != "" || move != nil && move.Target != attempt {
		return &run{leaving: true}
	}
	placed := attempt.Placed.Time.Add(-scale(attempt.Before, slowdown(attempt.MHz)))
	for _, r := range e.runs {
		if r.placed == placed && r.mhz == attempt.MHz {
			return r
		}
	}
	const kept = 4 // an array's older placements just get a record on each host
	r := &run{entry: e, placed: placed, mhz: attempt.MHz}
	e.runs = append(e.runs[max(len(e.runs)-kept, 0):], r)
	return r
}

// predictEnd returns when a run is expected to end, which is always after now.
func (s *Scheduler) predictEnd(r *run) state.Time {
	if r.leaving {
		return s.now.Add(leavingTime)
	}
	if r.entry.job.Service != nil {
		return s.now.Add(serviceSpan)
	}
	if s.now < r.renewAt {
		return r.end
	}
	e, factor, elapsed := r.entry, slowdown(r.mhz), s.now.Sub(r.placed)
	if s.policy.Order != nil { // past its estimate, a job is expected to end at any moment
		r.end = max(r.placed.Add(scale(e.span, factor)), s.now.Add(time.Second))
		r.renewAt = r.end - state.Time(time.Second)
		return r.end
	}
	left := e.remaining(elapsed, factor)
	r.end, r.renewAt = s.now.Add(left), s.now.Add(min(left/2, max(elapsed/2, time.Second)))
	return r.end
}
