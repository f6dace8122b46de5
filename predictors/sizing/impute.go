package sizing

import "time"

// profile is a run in numbers to compute with, by task: cores and seconds.
type profile struct {
	rate, duration []float64
	imputed        []bool
}

func newProfile(tasks int) profile {
	return profile{make([]float64, tasks), make([]float64, tasks), make([]bool, tasks)}
}

func profileOf(run *Run, tasks int) profile {
	p := newProfile(tasks)
	for i := range tasks {
		p.imputed[i] = i >= len(run.Used) || run.Used[i].Duration <= 0
		if !p.imputed[i] {
			p.rate[i], p.duration[i] = max(run.Used[i].Rate.Cores(), minRate), run.Used[i].Duration.Seconds()
		}
	}
	return p
}

// minRate and minDuration keep ratios finite.
const (
	minRate     = 0.001
	minDuration = float64(time.Millisecond) / float64(time.Second)
)

// impute fills in the tasks that each of two runs lacks.
func impute(a, b profile) {
	for _, pair := range [...][2]profile{{a, b}, {b, a}} {
		own, other := pair[0], pair[1]
		fill(own.rate, other.rate, own.imputed, other.imputed, minRate)
		fill(own.duration, other.duration, own.imputed, other.imputed, minDuration)
	}
}

// fill gives each missing y its most likely value (Eq. 1), taking x and y as jointly normal: the regression on x over
// the complete pairs, which is where expectation-maximisation converges. Without its x, that is the mean.
func fill(y, x []float64, noY, noX []bool, least float64) {
	paired := func(i int) bool { return !noY[i] && !noX[i] }
	overall, _ := meanOf(y, func(i int) bool { return !noY[i] })
	meanY, pairs := meanOf(y, paired)
	meanX, _ := meanOf(x, paired)
	var covariance, variance float64
	for i := range y {
		if paired(i) {
			covariance, variance = covariance+(x[i]-meanX)*(y[i]-meanY), variance+(x[i]-meanX)*(x[i]-meanX)
		}
	}
	// Tasks that hardly differ give a slope that is all noise.
	sloped := pairs >= 3 && variance > 1e-4*meanX*meanX*float64(pairs)
	for i := range y {
		switch {
		case !noY[i]:
		case noX[i] || !sloped:
			y[i] = overall
		default:
			y[i] = max(meanY+covariance/variance*(x[i]-meanX), least)
		}
	}
}

// meanOf returns the mean of the chosen values, or 0, and their number.
func meanOf(values []float64, chosen func(int) bool) (mean float64, count int) {
	for i, value := range values {
		if chosen(i) {
			mean, count = mean+value, count+1
		}
	}
	return mean / float64(max(count, 1)), count
}

func mean(values []float64) float64 {
	all, _ := meanOf(values, func(int) bool { return true })
	return all
}
