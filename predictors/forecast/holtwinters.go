package forecast

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// holtWinters is additive Holt-Winters with a damped trend, in the error-correction form of Hyndman et al. (2008).
type holtWinters struct {
	// alpha, beta and gamma are the shares of an error that go to the level, the trend and the season.
	alpha, beta, gamma float64
	damping            float64
	level, trend       float64
	// season[phase] belongs to the next step.
	season []float64
	phase  int
}

// update takes the next value and returns by how much it was missed.
func (w *holtWinters) update(value float64) float64 {
	w.trend *= w.damping
	miss := value - w.level - w.trend - w.season[w.phase]
	w.level += w.trend + w.alpha*miss
	w.trend += w.beta * miss
	w.season[w.phase] += w.gamma * miss
	w.phase++
	if w.phase == len(w.season) {
		w.phase = 0
	}
	return miss
}

func (w *holtWinters) observe(value float64) { w.update(value) }

func (w *holtWinters) forecast(path []float64) {
	level, trend := w.level, w.trend
	for h := range path {
		trend *= w.damping
		level += trend
		path[h] = level + w.season[(w.phase+h)%len(w.season)]
	}
}

// fitHoltWinters minimises the absolute one-step errors. The first half of y, up to seven periods, gives the starting
// season and is not scored. y must hold two periods.
func fitHoltWinters(y []float64, period int) *holtWinters {
	cycles := min(len(y)/period/2, 7)
	profile := make([]float64, period)
	for c := range cycles {
		floats.AddScaled(profile, 1/float64(cycles), y[c*period:(c+1)*period])
	}
	floats.AddConst(-stat.Mean(profile, nil), profile)
	level, rest := y[cycles*period-1]-last(profile), y[cycles*period:]

	w := &holtWinters{season: make([]float64, period), damping: 0.8}
	run := func(x []float64) (loss float64) {
		share := func(i int) float64 { return 1 / (1 + math.Exp(-x[i])) }
		w.alpha = share(0)
		w.beta, w.gamma = w.alpha*share(1), (1-w.alpha)*share(2)
		w.level, w.trend, w.phase = level, 0, 0
		copy(w.season, profile)
		for _, value := range rest {
			loss += math.Abs(w.update(value))
		}
		return loss
	}
	run(minimise(run, []float64{0.5, -2, -1}, 50))
	return w
}
