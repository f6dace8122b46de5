// Package forecast predicts a load from its own past, with an upper bound, by blending several models according to
// their recent errors.
//
// It owns the models, their fitting and their blend. It takes equally spaced numbers and knows no clock: the caller
// averages readings into steps, and decides where the slow [History.Fit] runs.
package forecast

import (
	"math"
	"slices"
	"time"
)

// Estimate is the forecast for one step.
type Estimate struct {
	// Value aims at the median, which gives the least absolute error.
	Value float64
	// Upper is meant to be exceeded in one step of twenty. It is never below Value.
	Upper float64
}

// Forecaster follows one series. Observe and Forecast are cheap. Until it adopts a model it blends naive forecasts.
type Forecaster struct {
	seasons seasons
	// values are the latest steps, with gaps filled. steps counts all since the first reading.
	values []float64
	steps  int
	// model is nil before the first fit.
	model *Model
	// backtests[h] forecasts h+1 steps ahead.
	backtests []backtest
	// readings leaves out the gaps. snapshotAt is its value at the latest Snapshot.
	readings, snapshotAt int
}

// New returns a forecaster for steps of the given length that looks horizon steps ahead, and at least one. A day or a
// week is a season only if it is a whole number of steps.
func New(step time.Duration, horizon int) *Forecaster {
	return &Forecaster{seasons: seasonsOf(step), backtests: make([]backtest, max(horizon, 1))}
}

// Observe takes the next step's value. NaN or an infinity is a gap: the forecast stands in for it, and is not scored.
func (f *Forecaster) Observe(value float64) {
	gap := !finite(value)
	if gap && f.steps == 0 {
		return
	}
	if gap {
		// In a long gap each forecast is made from earlier ones, and must not diverge.
		recent := tail(f.values, f.seasons.refitEvery())
		value = min(max(f.backtests[0].latest().blend, slices.Min(recent)), slices.Max(recent))
	} else {
		f.readings++
		for h := range f.backtests {
			f.backtests[h].score(h+1, value)
		}
	}
	f.values = tail(append(f.values, value), f.seasons.window())
	f.steps++
	if f.model != nil {
		f.model.observe(value)
	}
	for h, votes := range f.forecastAll() {
		f.backtests[h].issue(h+1, votes)
	}
}

// Forecast returns an estimate for each step up to the horizon, or nil before the first reading.
func (f *Forecaster) Forecast() []Estimate {
	if f.steps == 0 {
		return nil
	}
	estimates := make([]Estimate, len(f.backtests))
	for h := range f.backtests {
		estimates[h] = f.backtests[h].estimate()
	}
	return estimates
}

// forecastAll returns every member's forecast for each step ahead. It is NaN for one that is not fitted.
func (f *Forecaster) forecastAll() []votes {
	all := make([]votes, len(f.backtests))
	low, high := plausible(f.values)
	path := make([]float64, len(all))
	for m := range memberCount {
		f.forecastMember(m, path)
		for h, value := range path {
			all[h][m] = min(max(value, low), high)
		}
	}
	return all
}

func (f *Forecaster) forecastMember(m int, path []float64) {
	switch {
	case m == persistence:
		seasonalNaive(f.values, 1, path)
	case m == yesterday:
		seasonalNaive(f.values, f.seasons.day, path)
	case m == lastWeek:
		seasonalNaive(f.values, f.seasons.week, path)
	case f.model != nil && f.model.members[m] != nil:
		f.model.members[m].forecast(path)
	default:
		for h := range path {
			path[h] = math.NaN()
		}
	}
}

// seasonalNaive repeats the last period, or the last value if there is no whole period.
func seasonalNaive(values []float64, period int, path []float64) {
	if period == 0 || period > len(values) {
		period = 1
	}
	for h := range path {
		path[h] = values[len(values)-period+h%period]
	}
}

// plausible returns limits for a forecast: the range seen, as much again on either side, and no change of sign.
func plausible(values []float64) (low, high float64) {
	least, most := values[0], values[0]
	for _, value := range values {
		if value < least {
			least = value
		} else if value > most {
			most = value
		}
	}
	low, high = 2*least-most, 2*most-least
	if least >= 0 {
		low = max(low, 0)
	}
	return low, high
}

// Due reports whether it is time for a new fit: regularly, more often while the history is short, and early when the
// errors have grown.
func (f *Forecaster) Due() bool {
	since, every := f.readings-f.snapshotAt, f.seasons.refitEvery()
	return since >= min(every, max(f.snapshotAt/2, minHistory)) || since >= every/4 && f.backtests[0].drifting()
}

// Snapshot returns a copy of the history to fit, and starts the wait for the next fit to be due.
func (f *Forecaster) Snapshot() History {
	f.snapshotAt = f.readings
	return History{seasons: f.seasons, values: slices.Clone(f.values), steps: f.steps}
}

// Adopt takes over a model fitted to one of this forecaster's snapshots, and updates it with the steps observed since.
// It is used from the next Observe on. A model older than the present one, or than the whole history, is ignored.
func (f *Forecaster) Adopt(model *Model) {
	missed := f.steps - model.steps
	if missed < 0 || missed > len(f.values) || f.model != nil && model.fittedAt < f.model.fittedAt {
		return
	}
	for _, value := range tail(f.values, missed) {
		model.observe(value)
	}
	f.model = model
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

func last(x []float64) float64 { return x[len(x)-1] }

func tail[T any](x []T, n int) []T { return x[max(len(x)-n, 0):] }
