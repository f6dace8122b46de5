package forecast

import (
	"math"
	"slices"
)

// votes holds each member's forecast for one step.
type votes [memberCount]float64

// issued is a forecast as it was made, before its step was seen.
type issued struct {
	votes votes
	blend float64
	// spread is the size of error that was expected.
	spread float64
}

// backtest is the rolling score of the forecasts for one distance ahead. It scores only forecasts that were really
// issued, so no member is scored on values that it was fitted to, and scores outlive a refit.
type backtest struct {
	// pending are the forecasts for steps still to come, oldest first.
	pending []issued
	scored  int
	// These are moving means of absolute errors: each member's, and the blend's over the long and the short window.
	errors        votes
	usual, recent float64
	// residuals are the blend's signed errors, each in units of its spread.
	residuals []float64
}

func (l *backtest) latest() issued { return l.pending[len(l.pending)-1] }

// issue blends the members' forecasts by their errors so far, and keeps the result until its step is seen.
func (l *backtest) issue(distance int, all votes) {
	best, low, high := math.Inf(1), math.Inf(1), math.Inf(-1)
	for m, vote := range all {
		if !math.IsNaN(vote) {
			best, low, high = min(best, l.errors[m]), min(low, vote), max(high, vote)
		}
	}
	// Summing departures from one vote keeps a unanimous forecast exact.
	var departure, total float64
	for m, vote := range all {
		if math.IsNaN(vote) {
			continue
		}
		weight := 1.0
		if l.errors[m] > best {
			weight = math.Pow(best/l.errors[m], sharpness)
		}
		departure += weight * (vote - all[persistence])
		total += weight
	}
	blend := min(max(all[persistence]+departure/total, low), high)
	// A member without a vote is scored as the blend is, so that it starts on equal terms once it has one.
	for m, vote := range all {
		if math.IsNaN(vote) {
			all[m] = blend
		}
	}
	l.pending = tail(append(l.pending, issued{all, blend, (l.usual + l.recent) / 2}), distance)
}

// score compares the forecast that was issued this distance ago with the actual value.
func (l *backtest) score(distance int, actual float64) {
	if len(l.pending) < distance {
		return
	}
	due := l.pending[0]
	l.scored++
	follow := func(mean *float64, forecast float64, steps int) {
		*mean += (math.Abs(actual-forecast) - *mean) / float64(min(l.scored, steps))
	}
	for m, vote := range due.votes {
		follow(&l.errors[m], vote, errorWindow)
	}
	follow(&l.usual, due.blend, errorWindow)
	follow(&l.recent, due.blend, shortErrorWindow)
	if miss := (actual - due.blend) / due.spread; finite(miss) {
		l.residuals = tail(append(l.residuals, miss), keptResiduals)
	}
}

func (l *backtest) drifting() bool { return l.recent > driftRatio*l.usual }

func (l *backtest) estimate() Estimate {
	// With too few residuals to show the quantile, three mean errors are a cautious stand-in.
	margin := 3.0
	if n := len(l.residuals); n >= 20 {
		sorted := slices.Clone(l.residuals)
		slices.Sort(sorted)
		margin = max(sorted[int(upperQuantile*float64(n))], 0)
	}
	latest := l.latest()
	return Estimate{Value: latest.blend, Upper: latest.blend + margin*latest.spread}
}
