package power

import (
	"math"
	"slices"
)

// sample is a reading as the fit sees it.
type sample struct {
	load, watts float64
	// level is a first estimate of the true watts, which errors are relative to. Dividing by the reading itself would
	// favour those that are too low.
	level float64
	// weight is at most 1, and less for a reading that may be an outlier.
	weight float64
}

func (s sample) residual(watts *vector) float64 { return (s.watts - at(watts, s.load)) / s.level }

// withoutOutliers sets the level of samples that are sorted by load, and drops those that are far from it, such as a
// BMC's stale watts beside a fresh load. It reweights a flexible curve by Huber's rule, starting from local medians.
func withoutOutliers(samples []sample) []sample {
	medians := localMedians(samples)
	for i := range samples {
		samples[i].level = medians[i]
	}
	for range reweightRounds {
		var m moments
		noise := noiseOf(samples)
		for _, s := range samples {
			s.weight = min(huberLimit*noise/s.deviation(), 1)
			m.add(s)
		}
		watts := m.piecewise(0.2)
		for i := range samples {
			samples[i].level = max(at(&watts, samples[i].load), medians[i]/4)
		}
	}
	limit := outlierLimit * noiseOf(samples)
	samples = slices.DeleteFunc(samples, func(s sample) bool { return s.deviation() > limit })
	for i := range samples {
		samples[i].weight = 1
	}
	return samples
}

func (s sample) deviation() float64 { return math.Abs(s.watts/s.level - 1) }

func localMedians(samples []sample) []float64 {
	medians := make([]float64, len(samples))
	var window []float64
	for i := range samples {
		window = window[:0]
		for _, s := range samples[max(i-medianReach, 0):min(i+medianReach+1, len(samples))] {
			window = append(window, s.watts)
		}
		medians[i] = median(window)
	}
	return medians
}

// noiseOf estimates the relative standard deviation from the median deviation.
func noiseOf(samples []sample) float64 {
	deviations := make([]float64, len(samples))
	for i, s := range samples {
		deviations[i] = s.deviation()
	}
	return max(1.4826*median(deviations), minNoise)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
