package consolidation

import "time"

// Usage is what has been measured of one task's CPU use.
type Usage struct {
	// Latest is the last sample.
	Latest Work
	// level is the moving average of the samples, and variance that of their squared distance from it.
	level    Work
	variance float64
	watched  time.Duration

	// hours are the latest hourly means, and hour sums the one under way.
	hours       []float32
	hour        float64
	hourLength  time.Duration
	interactive bool
}

// Add takes in a task's mean use over some time. size is all that it may use.
func (u *Usage) Add(used, size Work, over time.Duration) {
	if over <= 0 {
		return
	}
	if u.watched == 0 {
		u.level, u.variance = used, square(priorShare*float64(size))
	} else {
		deviation := used - u.level
		u.variance += weight(over, min(u.watched+priorWeight, varianceMemory)) * (square(float64(deviation)) - u.variance)
		u.level += Work(weight(over, min(u.watched, levelMemory))) * deviation
	}
	u.Latest, u.watched = used, u.watched+over
	u.addToHour(used, over)
}

func square(x float64) float64 { return x * x }

func weight(over, memory time.Duration) float64 { return float64(over) / float64(over+memory) }

// Demand returns what the task should be counted as. That is all of size until it has been measured, and also while its
// use has a daily cycle, as interactive work does: people are waiting for that, and its peak is far from any mean.
func (u *Usage) Demand(size Work) Demand {
	if u.watched == 0 || u.interactive {
		return Demand{Mean: size}
	}
	return Demand{Mean: min(u.level, size), Variance: u.variance + square(minShare*float64(size))}
}

func (u *Usage) addToHour(used Work, over time.Duration) {
	u.hour, u.hourLength = u.hour+float64(used)*over.Hours(), u.hourLength+over
	if u.hourLength < time.Hour {
		return
	}
	mean := u.hour / u.hourLength.Hours()
	for range min(u.hourLength/time.Hour, hoursKept) {
		u.hours = append(u.hours[max(len(u.hours)-hoursKept+1, 0):], float32(mean))
	}
	u.hourLength %= time.Hour
	u.hour = mean * u.hourLength.Hours()
	u.interactive = len(u.hours) >= 2*hoursPerDay && daily(u.hours)
}

// daily reports whether hourly means repeat after a day, and not after half a day, as a mere trend or step would.
func daily(hours []float32) bool {
	var mean, variance float64
	for _, x := range hours {
		mean += float64(x) / float64(len(hours))
	}
	for _, x := range hours {
		variance += square(float64(x)-mean) / float64(len(hours))
	}
	correlation := func(lag int) (sum float64) {
		for i := lag; i < len(hours); i++ {
			sum += (float64(hours[i]) - mean) * (float64(hours[i-lag]) - mean)
		}
		return sum / float64(len(hours)-lag) / variance
	}
	return variance > square(minDailySwing*mean) &&
		correlation(hoursPerDay) > minDailyCorrelation && correlation(hoursPerDay/2) < 0
}
