package sizing

import (
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Limits are the thresholds of Eq. 18 and 19, against which a running task is checked.
type Limits struct {
	Rate     protocol.CPU  `json:"cores"`
	Duration time.Duration `json:"duration_ns"`
}

// Straggles reports whether a task that uses this much is an energy straggler (Eq. 21). The threshold is a mean, which
// half of a job's like tasks would pass by chance, so a task must pass it by a tenth and by a twentieth of a core.
func (l Limits) Straggles(rate protocol.CPU) bool {
	return rate > l.Rate+max(l.Rate/10, protocol.Core/20)
}

// LongTail returns the runtime beyond which a task is a long tail (Eq. 20).
func (l Limits) LongTail() time.Duration { return l.Duration + l.Duration/2 }

// rounding keeps a value from counting as above or below the mean of its equals.
const rounding = 1e-9

// beyond is the paper's test for a straggler. Among tasks of even length it goes by rate alone (section 5.2).
func (p profile) beyond(i int, rate, duration float64) bool {
	return p.rate[i] > rate*(1+rounding) && p.duration[i] >= duration*(1-rounding)
}

func (p profile) stragglers() []bool {
	rate, duration, found := mean(p.rate), mean(p.duration), make([]bool, len(p.rate))
	for i := range found {
		found[i] = p.beyond(i, rate, duration)
	}
	return found
}

// usual returns the mean rate and duration of the tasks below the percentile at which the stragglers begin (Eq. 7, 8).
func (p profile) usual(stragglers []bool) (rate, duration float64) {
	_, others := meanOf(p.rate, func(i int) bool { return !stragglers[i] })
	percentile := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[max(others-1, 0)] }
	maxRate, longest := percentile(p.rate), percentile(p.duration)
	return p.means(func(i int) bool { return p.rate[i] <= maxRate && p.duration[i] <= longest },
		mean(p.rate), mean(p.duration))
}

// means returns the mean rate and duration of the chosen tasks, or those given if there are none.
func (p profile) means(chosen func(int) bool, orRate, orDuration float64) (rate, duration float64) {
	rate, count := meanOf(p.rate, chosen)
	if count == 0 {
		return orRate, orDuration
	}
	duration, _ = meanOf(p.duration, chosen)
	return rate, duration
}

func between(value, one, other float64) bool {
	return value >= min(one, other) && value <= max(one, other)
}

// predictStragglers is section 5: thresholds from the two runs, then naive Bayes on what they mark.
func predictStragglers(a, b, expected profile, inA, inB []bool) ([]bool, Limits) {
	rateA, durationA := a.usual(inA)
	rateB, durationB := b.usual(inB)
	pastRate, pastDuration := blend(rateA, rateB), blend(durationA, durationB)

	// Eq. 9-13
	rate1, duration2 := expected.means(func(i int) bool { return between(expected.rate[i], rateA, rateB) },
		pastRate, pastDuration)
	rate2, duration1 := expected.means(func(i int) bool { return between(expected.duration[i], durationA, durationB) },
		pastRate, pastDuration)
	rate, duration := blend(rate1, rate2), blend(duration1, duration2)

	marked := make([]bool, len(inA))
	for i := range marked { // Eq. 6, 14
		marked[i] = expected.beyond(i, rate, duration) || inA[i] && inB[i]
	}
	marked = reclassify(marked, a, b, expected)

	normalRate, normalDuration := expected.means(func(i int) bool { return !marked[i] }, rate, duration)
	return marked, Limits{
		Rate:     cores(blend(pastRate, blend(rate, normalRate))),
		Duration: seconds(blend(pastDuration, blend(duration, normalDuration))),
	}
}

// reclassify trains Gaussian naive Bayes on the marks, with each profile's rate, duration and total as predictors, and
// returns how it classifies the same tasks (Eq. 15-17).
func reclassify(marked []bool, profiles ...profile) []bool {
	if !slices.Contains(marked, true) || !slices.Contains(marked, false) {
		return marked
	}
	odds, total := make([]float64, len(marked)), make([]float64, len(marked))
	for _, p := range profiles {
		for i := range total {
			total[i] = p.rate[i] * p.duration[i]
		}
		for _, predictor := range [...][]float64{p.rate, p.duration, total} {
			yes, no := fit(predictor, marked, true), fit(predictor, marked, false)
			for i, value := range predictor {
				odds[i] += yes.logDensity(value) - no.logDensity(value)
			}
		}
	}
	_, count := meanOf(odds, func(i int) bool { return marked[i] })
	prior, predicted := math.Log(float64(count)/float64(len(marked)-count)), make([]bool, len(marked))
	for i := range predicted {
		predicted[i] = odds[i]+prior > 0
	}
	return predicted
}

type normal struct{ mean, variance float64 }

// fit describes one class. Its spread is at least a twentieth of the mean of all, so that a class of one has some.
func fit(values []float64, marked []bool, class bool) normal {
	centre, count := meanOf(values, func(i int) bool { return marked[i] == class })
	least := mean(values) / 20
	n := normal{mean: centre, variance: least * least}
	for i, value := range values {
		if marked[i] == class {
			n.variance += (value - centre) * (value - centre) / float64(count)
		}
	}
	return n
}

func (n normal) logDensity(value float64) float64 {
	return -((value-n.mean)*(value-n.mean)/n.variance + math.Log(n.variance)) / 2
}
