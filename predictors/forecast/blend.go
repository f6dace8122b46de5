package forecast

import (
	"math"
	"slices"
)

const (
	// A member's error is averaged over about memory steps, and the blend's also over about shortMemory.
	memory      = 200
	shortMemory = 12
	// sharpness is the power of the inverse error that a member weighs: 10% more error, a third of the weight.
	sharpness = 12
	// driftRatio is how many times its usual error the blend must lately have made for an early fit.
	driftRatio = 2
	// The upper bound is this quantile of the latest keptMisses errors.
	upperQuantile = 0.95
	keptMisses    = 400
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

// lead is the rolling backtest for one distance ahead. It scores only forecasts that were really issued, so no member
// is judged on values that it was fitted to, and scores outlive a refit.
type lead struct {
	// pending are the forecasts for steps still to come, oldest first.
	pending []issued
	scored  int
	// errors, usual and recent are moving means of absolute errors: each member's, and twice the blend's.
	errors        votes
	usual, recent float64
	// misses are the blend's signed errors, each in units of its spread.
	misses []float64
}

func (l *lead) latest() issued { return l.pending[len(l.pending)-1] }

func (l *lead) issue(distance int, all votes) {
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

func (l *lead) score(distance int, actual float64) {
	if len(l.pending) < distance {
		return
	}
	due := l.pending[0]
	l.scored++
	follow := func(mean *float64, forecast float64, steps int) {
		*mean += (math.Abs(actual-forecast) - *mean) / float64(min(l.scored, steps))
	}
	for m, vote := range due.votes {
		follow(&l.errors[m], vote, memory)
	}
	follow(&l.usual, due.blend, memory)
	follow(&l.recent, due.blend, shortMemory)
	if miss := (actual - due.blend) / due.spread; finite(miss) {
		l.misses = tail(append(l.misses, miss), keptMisses)
	}
}

func (l *lead) drifting() bool { return l.recent > driftRatio*l.usual }

func (l *lead) estimate() Estimate {
	// With too few misses to show the quantile, three mean errors are a cautious stand-in.
	margin := 3.0
	if n := len(l.misses); n >= 20 {
		sorted := slices.Clone(l.misses)
		slices.Sort(sorted)
		margin = max(sorted[int(upperQuantile*float64(n))], 0)
	}
	latest := l.latest()
	return Estimate{Value: latest.blend, Upper: latest.blend + margin*latest.spread}
}
