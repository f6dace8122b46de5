package consolidation

import "time"

// Usage is what has been measured of one task's CPU use.
type Usage struct {
	// Latest is the last sample.
	Latest Work
	// level follows the samples, and variance their distance from the level before them.
	level    Work
	variance float64
	watched  time.Duration

	// hours are the latest hourly means, and hour sums the one under way.
	hours       []float32
	hour        float64
	hourLength  time.Duration
	interactive bool
}

const (
	levelMemory    = 45 * time.Minute
	varianceMemory = 6 * time.Hour
	// A new task is taken to vary by priorShare of its size, with the weight of having been watched for priorWeight.
	priorShare  = 0.1
	priorWeight = 10 * time.Minute
	// minShare is the part of its size by which even the steadiest task is taken to vary.
	minShare = 0.01
)

// Add takes in a task's mean use over some time. size is all that it may use.
func (u *Usage) Add(used, size Work, over time.Duration) {
	if over <= 0 {
		return
	}
	if u.watched == 0 {
		u.level, u.variance = used, square(priorShare*float64(size))
	} else {
		miss := used - u.level
		u.variance += weight(over, min(u.watched+priorWeight, varianceMemory)) * (square(float64(miss)) - u.variance)
		u.level += Work(weight(over, min(u.watched, levelMemory))) * miss
	}
	u.Latest, u.watched = used, u.watched+over
	u.addToHour(used, over)
}

func square(x float64) float64 { return x * x }

func weight(over, memory time.Duration) float64 { return float64(over) / float64(over+memory) }

// Demand returns what the task should be counted as. That is all of size until it has been measured, and for good if
// its use follows the day, as interactive work does: people are waiting for that, and its peak is far from any mean.
func (u *Usage) Demand(size Work) Demand {
	if u.watched == 0 || u.interactive {
		return Demand{Mean: size}
	}
	return Demand{Mean: min(u.level, size), Variance: u.variance + square(minShare*float64(size))}
}

const (
	hoursPerDay = 24
	hoursKept   = 3 * hoursPerDay
	// minLikeness is the correlation with the day before from which use counts as daily.
	minLikeness = 0.6
)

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
	likeness := func(lag int) (sum float64) {
		for i := lag; i < len(hours); i++ {
			sum += (float64(hours[i]) - mean) * (float64(hours[i-lag]) - mean)
		}
		return sum / float64(len(hours)-lag) / variance
	}
	return variance > square(0.2*mean) && likeness(hoursPerDay) > minLikeness && likeness(hoursPerDay/2) < 0
}
