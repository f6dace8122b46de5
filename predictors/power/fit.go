// Package power learns a host's power curve from readings of its load and watts.
//
// It is pure: it does no I/O, reads no clock and imports no other package of Hepor. A load is the busy share of a
// host's processors, from 0 to 1, and power is in watts. It computes in floating point, so a fit is made outside
// replicated state, and only its result is stored there.
package power

import (
	"cmp"
	"errors"
	"math"
	"slices"
)

// Points is how many evenly spaced loads a Curve has: 0, 0.1, ..., 1.
const Points = 11

// Reading is what a host drew at one load.
type Reading struct {
	Load  float64 `json:"load"`
	Watts float64 `json:"watts"`
}

// usable refuses what no running host reads, such as the 0 W of a BMC that is restarting.
func (r Reading) usable() bool {
	return r.Load >= 0 && r.Load <= 1.05 && r.Watts >= 0.01 && r.Watts < 1e6
}

// Form names the shape of a curve.
type Form string

// The forms of a curve.
const (
	// Linear is a straight line from idle to peak.
	Linear Form = "linear"
	// Bowed is idle + (peak - idle) (2u - u^r) at a load u: Eq. 10 of the HeporCloud paper, after Fan et al.
	Bowed Form = "bowed"
	// Piecewise joins eleven smoothed points by straight lines.
	Piecewise Form = "piecewise"
	// Scaled is the prior's shape, scaled to readings that cover too little of the range of loads.
	Scaled Form = "scaled"
)

// Curve is a fitted power curve.
type Curve struct {
	// Watts is above 0 and never falls, from idle to full load.
	Watts [Points]float64 `json:"watts"`
	Form  Form            `json:"form"`
	// Error is the mean relative error on readings that were held back from the fit. It includes the meter's noise.
	// For a Scaled curve none are held back.
	Error float64 `json:"error"`
	// Readings counts those that were used, and Outliers those that were set aside.
	Readings int `json:"readings"`
	Outliers int `json:"outliers"`
	// Lowest and Highest are the extreme loads among the readings used.
	Lowest  float64 `json:"lowest_load"`
	Highest float64 `json:"highest_load"`
}

// ErrNoReadings is Fit's only error.
var ErrNoReadings = errors.New("there is no usable reading of load and watts")

// Fit returns the curve that best predicts held-back readings.
//
// Prior is the curve believed so far, at two or more evenly spaced loads. It matters only where the readings cover too
// little. Without a usable one, a host is taken to draw half its peak at idle.
func Fit(readings []Reading, prior []float64) (Curve, error) {
	var samples []sample
	for _, r := range readings {
		if r.usable() {
			samples = append(samples, sample{load: min(r.Load, 1), watts: r.Watts})
		}
	}
	if len(samples) == 0 {
		return Curve{}, ErrNoReadings
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return cmp.Compare(a.load, b.load) })
	samples = withoutOutliers(samples)

	var curve Curve
	if covers(samples) {
		curve = choose(samples)
	} else {
		curve = scale(samples, shapeOf(prior))
	}
	curve.Watts = rising(curve.Watts)
	curve.Readings, curve.Outliers = len(samples), len(readings)-len(samples)
	curve.Lowest, curve.Highest = samples[0].load, samples[len(samples)-1].load
	return curve, nil
}

// covers reports whether sorted samples span the loads. It needs two near each end, so that one cannot set it alone.
func covers(samples []sample) bool {
	if len(samples) < minReadings || samples[1].load > endReach || samples[len(samples)-2].load < 1-endReach {
		return false
	}
	for i := 1; i < len(samples); i++ {
		if samples[i].load-samples[i-1].load > maxGap {
			return false
		}
	}
	return true
}

// choose compares the candidates by cross-validation. Each fold spans all loads, since the samples are sorted.
func choose(samples []sample) Curve {
	var all moments
	var rest [folds]moments
	for i, s := range samples {
		all.add(s)
		for fold := range rest {
			if fold != i%folds {
				rest[fold].add(s)
			}
		}
	}
	var best Curve
	bestLoss := math.Inf(1)
	for _, c := range candidates() {
		var loss, relative float64
		for fold := range rest {
			watts := c.fit(&rest[fold])
			for i := fold; i < len(samples); i += folds {
				miss := samples[i].residual(&watts)
				loss, relative = loss+miss*miss, relative+math.Abs(miss)
			}
		}
		if loss+1e-9 < bestLoss { // on a tie the earlier, simpler candidate stays
			bestLoss = loss
			best = Curve{Watts: c.fit(&all), Form: c.form, Error: relative / float64(len(samples))}
		}
	}
	return best
}

// scale multiplies a shape by one factor, and then changes its height above idle as far as the readings demand.
func scale(samples []sample, shape vector) Curve {
	var m moments
	for _, s := range samples {
		m.add(s)
	}
	var rise vector
	for i := range shape {
		rise[i] = shape[i] - shape[0]
	}
	// The restraint is in the fit's own units, relative error, however far off the prior's level is.
	level := at(&shape, samples[len(samples)/2].load) / samples[len(samples)/2].level
	curve := Curve{Form: Scaled, Watts: m.combine(shape, rise, (0.02+0.001*float64(len(samples)))*level*level)}
	for _, s := range samples {
		curve.Error += math.Abs(s.residual(&curve.Watts)) / float64(len(samples))
	}
	return curve
}

func shapeOf(prior []float64) vector {
	unusable := func(watts float64) bool { return !Reading{Watts: watts}.usable() }
	if len(prior) < 2 || slices.ContainsFunc(prior, unusable) {
		prior = []float64{1, 2}
	}
	return tabulate(func(load float64) float64 {
		position := load * float64(len(prior)-1)
		low := min(int(position), len(prior)-2)
		return prior[low] + (prior[low+1]-prior[low])*(position-float64(low))
	})
}

// rising returns the nearest curve that never falls, by isotonic regression, and keeps it above 0.
func rising(watts vector) vector {
	var result vector
	floor := 0.01
	for start := 0; start < Points; {
		lowest, end, sum := math.Inf(1), start, 0.0
		for i := start; i < Points; i++ {
			sum += watts[i]
			if mean := sum / float64(i-start+1); mean < lowest {
				lowest, end = mean, i
			}
		}
		floor = max(floor, lowest)
		for ; start <= end; start++ {
			result[start] = floor
		}
	}
	return result
}
