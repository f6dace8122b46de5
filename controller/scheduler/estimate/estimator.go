// Package estimate turns the predictors' output into the durations that the scheduler plans with: how long a job runs,
// how much longer it takes on each model of host, and when a running task ends.
//
// It reads the state and the predictors, and changes neither. It knows nothing of which hosts are free.
package estimate

import (
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/contracts"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/predictors/runtime"
	"github.com/heporcloud/hepor/protocol"
)

// Estimator makes the estimates of all jobs, and numbers the models of hardware.
type Estimator struct {
	state      *state.State
	predictors *predictors.Models
	byRequest  bool
	models     []model
	// places is a buffer of Pace.
	places []string
}

// New returns an Estimator. With byRequest it goes by the users' own estimates, as EASY backfill does.
func New(s *state.State, trained *predictors.Models, byRequest bool) *Estimator {
	return &Estimator{state: s, predictors: trained, byRequest: byRequest}
}

// Estimate is what is expected of one job's runtime, at state.ReferenceMHz. It must not be copied once it has runs.
type Estimate struct {
	Prediction runtime.Prediction
	// Mean is the runtime by which energy is calculated, Span the one for which room is reserved, and LongSpan the one
	// within which the job is almost certain to end.
	Mean, Span, LongSpan time.Duration
	// Declared is the duration that a flexible job states, or 0.
	Declared time.Duration

	job         *state.Job
	byRequest   bool
	predictedAt state.Time
	// paces caches Pace, by model and then by platform.
	paces []float64
	// runs are the job's latest placements.
	runs []*Run
}

// Blank returns a job's estimate without a prediction.
func (r *Estimator) Blank(job *state.Job) Estimate { return Estimate{job: job, byRequest: r.byRequest} }

// Predict brings an estimate up to date with its job and the predictors.
func (r *Estimator) Predict(e *Estimate) {
	e.paces, e.predictedAt = e.paces[:0], r.state.Clock.Time
	switch {
	case e.job.Service != nil:
		e.Prediction = runtime.Prediction{}
		e.Mean, e.Span, e.LongSpan = ServiceSpan, ServiceSpan, ServiceSpan
	case r.byRequest:
		features := e.job.Features()
		e.Mean = features.Requested
		if e.Mean == 0 { // without some estimate EASY could not backfill at all
			e.Mean = r.predictors.Runtimes.LastTwo(features)
		}
		e.Span = e.Mean
	default:
		r.predictBatch(e)
	}
}

func (r *Estimator) predictBatch(e *Estimate) {
	e.Declared = contracts.Declared(&e.job.Spec)
	if e.Declared != 0 {
		e.Declared = max(e.Declared, MinRuntime)
		e.Prediction = runtime.Exactly(e.Declared)
		e.Prediction.Runs = 1
		e.Mean, e.Span, e.LongSpan = e.Declared, e.Declared, e.Declared
		return
	}
	e.Prediction = r.predictors.Runtimes.Predict(e.job.Features())
	e.Mean = max(e.Prediction.Mean(), MinRuntime)
	e.Span = max(e.Prediction.Quantile(spanQuantile), MinRuntime)
	e.LongSpan = max(e.Prediction.Quantile(longSpanQuantile), MinRuntime)
}

// Outdated reports whether a job has waited long enough for similar jobs to have ended since it was predicted. The
// interval grows with the wait, so a job is predicted only a few times.
func (r *Estimator) Outdated(e *Estimate) bool {
	age := r.state.Clock.Time.Sub(e.predictedAt)
	return age > e.Mean/4 && age > e.predictedAt.Sub(e.job.Submitted.Time)/4
}

// Remaining returns how long one of a job's attempts is expected to go on.
func (r *Estimator) Remaining(e *Estimate, attempt *state.Attempt, now state.Time) time.Duration {
	if r.byRequest && e.Prediction.Point == 0 {
		e.Prediction = r.predictors.Runtimes.Predict(e.job.Features())
	}
	factor := Slowdown(attempt.MHz)
	return e.remaining(scale(attempt.Before, factor)+now.Sub(attempt.Placed.Time), factor)
}

// remaining is always positive. factor is the Slowdown of the task's host.
func (e *Estimate) remaining(elapsed time.Duration, factor float64) time.Duration {
	if left := scale(e.Declared, factor) - elapsed; left > 0 {
		return left
	}
	left := max(scale(e.Prediction.Remaining(scale(elapsed, 1/factor)), factor), elapsed/20, MinRuntime)
	if limit := e.job.Spec.TimeLimit.Std(); limit > 0 {
		left = min(left, max(limit-elapsed, time.Second))
	}
	return left
}

func scale(d time.Duration, factor float64) time.Duration { return protocol.ScaleDuration(d, factor) }
