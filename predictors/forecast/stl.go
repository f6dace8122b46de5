package forecast

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// stl is the seasonal-trend decomposition by loess of Cleveland, Cleveland, McRae and Terpenning (1990).
type stl struct {
	period                 int
	season, trend, lowPass loess
	// inner passes are made once, and again after each of the outer reweightings.
	inner, outer int
}

// decompose needs two periods. weights are the robustness weights of the last pass.
func (s stl) decompose(y []float64) (season, trend, weights []float64) {
	n := len(y)
	season, trend, weights = make([]float64, n), make([]float64, n), ones(n)
	even, work := ones(n), make([]float64, n)
	for pass := range s.outer + 1 {
		if pass > 0 {
			floats.Sub(floats.SubTo(work, y, trend), season)
			weights = bisquare(work)
		}
		for range s.inner {
			cycle := s.smoothCycles(floats.SubTo(work, y, trend), weights)
			low := movingMean(movingMean(movingMean(cycle, s.period), s.period), 3)
			floats.SubTo(season, cycle[s.period:s.period+n], s.lowPass.smooth(low, even))
			trend = s.trend.smooth(floats.SubTo(work, y, season), weights)
		}
	}
	return season, trend, weights
}

// smoothCycles smooths the values of each phase on their own, and extends them by a period at both ends.
func (s stl) smoothCycles(y, weights []float64) []float64 {
	cycle := make([]float64, len(y)+2*s.period)
	var values, phaseWeights []float64
	for phase := range s.period {
		values, phaseWeights = values[:0], phaseWeights[:0]
		for t := phase; t < len(y); t += s.period {
			values, phaseWeights = append(values, y[t]), append(phaseWeights, weights[t])
		}
		smooth := s.season.smooth(values, phaseWeights)
		for i, value := range smooth {
			cycle[phase+(i+1)*s.period] = value
		}
		cycle[phase] = s.season.at(-1, values, phaseWeights, smooth[0])
		cycle[phase+(len(values)+1)*s.period] = s.season.at(len(values), values, phaseWeights, last(smooth))
	}
	return cycle
}

func ones(n int) []float64 { return slices.Repeat([]float64{1}, n) }

func movingMean(y []float64, width int) []float64 {
	means := make([]float64, len(y)-width+1)
	sum := floats.Sum(y[:width-1])
	for i := range means {
		sum += y[i+width-1]
		means[i] = sum / float64(width)
		sum -= y[i]
	}
	return means
}

// bisquare returns weights that fall to 0 at six times the median absolute residual.
func bisquare(residuals []float64) []float64 {
	n := len(residuals)
	sizes, weights := make([]float64, n), make([]float64, n)
	for i, r := range residuals {
		sizes[i] = math.Abs(r)
	}
	sorted := slices.Sorted(slices.Values(sizes))
	limit := 3 * (sorted[n/2] + sorted[(n-1)/2])
	for i, size := range sizes {
		switch u := size / limit; {
		case size <= 0.001*limit:
			weights[i] = 1
		case size <= 0.999*limit:
			weights[i] = (1 - u*u) * (1 - u*u)
		}
	}
	return weights
}

// loess fits a constant (degree 0) or a line (degree 1) to an odd window of neighbours at every jump-th point, and
// interpolates between those.
type loess struct{ window, degree, jump int }

func (l loess) smooth(y, weights []float64) []float64 {
	smooth := make([]float64, len(y))
	smooth[0] = l.at(0, y, weights, y[0])
	for from := 0; from < len(y)-1; from += l.jump {
		to := min(from+l.jump, len(y)-1)
		floats.Span(smooth[from:to+1], smooth[from], l.at(to, y, weights, y[to]))
	}
	return smooth
}

// at returns the fit at x, which may lie just outside y, or fallback if no neighbour has any weight.
func (l loess) at(x int, y, weights []float64, fallback float64) float64 {
	n := len(y)
	left := max(min(x-l.window/2, n-l.window), 0)
	right := min(left+l.window, n) - 1
	reach := float64(max(x-left, right-x) + max(l.window-n, 0)/2)
	var total, sumD, sumDD, sumY, sumDY float64
	for i := left; i <= right; i++ {
		d := float64(i - x)
		u, w := math.Abs(d)/reach, weights[i]
		if u > 0.999 {
			continue
		}
		if u > 0.001 {
			near := 1 - u*u*u
			w *= near * near * near
		}
		total, sumD, sumDD = total+w, sumD+w*d, sumDD+w*d*d
		sumY, sumDY = sumY+w*y[i], sumDY+w*d*y[i]
	}
	if total <= 0 {
		return fallback
	}
	centre, mean := sumD/total, sumY/total
	variance := sumDD/total - centre*centre
	if l.degree == 0 || variance <= 1e-6*float64(n-1)*float64(n-1) {
		return mean
	}
	return mean - centre*(sumDY/total-centre*mean)/variance
}

// decomposition repeats the last cycle of the seasons that STL finds, and forecasts the rest by autoregression.
type decomposition struct {
	// cycle[phase] belongs to the next step.
	cycle []float64
	phase int
	rest  member
}

// fitDecomposition takes out one season after another. Each period must divide the last.
func fitDecomposition(y []float64, periods []int) *decomposition {
	rest, cycle := slices.Clone(y), make([]float64, periods[len(periods)-1])
	for _, period := range periods {
		over := func(steps int) loess { return loess{window: steps | 1, degree: 1, jump: steps/5 + 1} }
		method := stl{
			period: period, season: loess{window: 15, jump: 3}, trend: over(period * 5 / 3), lowPass: over(period),
			inner: 1, outer: 1,
		}
		season, _, _ := method.decompose(rest)
		floats.Sub(rest, season)
		for i := range cycle {
			cycle[i] += tail(season, period)[i%period]
		}
	}
	return &decomposition{cycle: cycle, rest: fitRegression(rest, seasons{})}
}

func (d *decomposition) observe(value float64) {
	d.rest.observe(value - d.cycle[d.phase])
	d.phase = (d.phase + 1) % len(d.cycle)
}

func (d *decomposition) forecast(path []float64) {
	d.rest.forecast(path)
	for h := range path {
		path[h] += d.cycle[(d.phase+h)%len(d.cycle)]
	}
}
