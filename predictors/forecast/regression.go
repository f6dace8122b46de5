package forecast

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// regression predicts a series' next change from its latest changes, from how it usually changes at this time of the
// day and of the week, and from how far it stands from its recent and its usual level.
type regression struct {
	seasons      seasons
	coefficients []float64
	y            []float64
}

// fitRegression needs more than lags+1 values. It uses a season once it has been seen one and a half times.
func fitRegression(y []float64, s seasons) *regression {
	r := &regression{seasons: s, y: slices.Clone(y)}
	start := lags + 1
	for _, period := range []*int{&r.seasons.day, &r.seasons.week} {
		if len(y) < *period+max(*period/2, 2*minHistory) {
			*period = 0
		}
		start = max(start, *period+4)
	}
	n := len(y) - start
	columns := make([][]float64, len(r.terms(nil, y)))
	for j := range columns {
		columns[j] = make([]float64, n)
	}
	changes := floats.SubTo(make([]float64, n), y[start:], y[start-1:len(y)-1])
	var row []float64
	for i := range n {
		row = r.terms(row[:0], y[:start+i])
		for j, term := range row {
			columns[j][i] = term
		}
	}
	r.coefficients = minAbsolute(columns, changes)
	return r
}

// terms appends what is known, after y, about the next change.
func (r *regression) terms(row, y []float64) []float64 {
	t := len(y)
	for lag := 1; lag <= lags; lag++ {
		row = append(row, y[t-lag]-y[t-lag-1])
	}
	recent := tail(y, 24)
	row = append(row, y[t-1]-floats.Sum(recent)/float64(len(recent)))
	if day := r.seasons.day; day > 0 {
		row = appendProfile(row, y, day, profileDays)
		row = append(row, y[t-day]-y[t-day-1], y[t-day-1]-y[t-day-2], y[t-1]-y[t-day-1])
	}
	if week := r.seasons.week; week > 0 {
		row = appendProfile(row, y, week, profileWeeks)
	}
	return row
}

// appendProfile appends the usual change at the steps around the next one, and the last value's usual excess over the
// same time in earlier periods.
func appendProfile(row, y []float64, period, cycles int) []float64 {
	t := len(y)
	var buffer [profileDays]float64
	for shift := -2; shift <= 1; shift++ {
		seen := buffer[:0]
		for i := t + shift - period; i >= 1 && len(seen) < cycles; i -= period {
			seen = append(seen, y[i]-y[i-1])
		}
		row = append(row, trimmedMean(seen))
	}
	seen := buffer[:0]
	for i := t - 1 - period; i >= 0 && len(seen) < cycles; i -= period {
		seen = append(seen, y[t-1]-y[i])
	}
	return append(row, trimmedMean(seen))
}

// trimmedMean leaves out the two extremes of three or more values, so that one odd day does not enter a profile.
func trimmedMean(x []float64) float64 {
	sum, least, most := 0.0, x[0], x[0]
	for _, value := range x {
		sum, least, most = sum+value, min(least, value), max(most, value)
	}
	if len(x) < 3 {
		return sum / float64(len(x))
	}
	return (sum - least - most) / float64(len(x)-2)
}

func (r *regression) observe(value float64) { r.y = tail(append(r.y, value), r.seasons.window()) }

func (r *regression) forecast(path []float64) {
	// Appending writes only beyond the end of r.y.
	y, row := r.y, make([]float64, 0, len(r.coefficients))
	for h := range path {
		path[h] = last(y) + floats.Dot(r.coefficients, r.terms(row, y))
		y = append(y, path[h])
	}
}

// minAbsolute returns the coefficients with nearly the least absolute error, by reweighted least squares. A ridge
// worth a couple of rows keeps a short history from being fitted too well.
func minAbsolute(columns [][]float64, target []float64) []float64 {
	const passes, ridgeRows = 6, 2
	k, n := len(columns), len(target)
	coefficients, moments, normal := make([]float64, k), mat.NewVecDense(k, nil), mat.NewSymDense(k, nil)
	weights, weighted, residuals := make([]float64, n), make([]float64, n), slices.Clone(target)
	for range passes {
		floor := 0.1 * floats.Norm(residuals, 1) / float64(n)
		if floor < 1e-12 {
			break
		}
		for i, residual := range residuals {
			weights[i] = floor / max(math.Abs(residual), floor)
		}
		for a, column := range columns {
			floats.MulTo(weighted, weights, column)
			moments.SetVec(a, floats.Dot(weighted, target))
			for b := a; b < k; b++ {
				normal.SetSym(a, b, floats.Dot(weighted, columns[b]))
			}
			normal.SetSym(a, a, normal.At(a, a)*(1+ridgeRows/float64(n))+floor*floor)
		}
		var factors mat.Cholesky
		var solution mat.VecDense
		if !factors.Factorize(normal) || factors.SolveVecTo(&solution, moments) != nil {
			break
		}
		copy(residuals, target)
		for a, column := range columns {
			coefficients[a] = solution.AtVec(a)
			floats.AddScaled(residuals, -coefficients[a], column)
		}
	}
	return coefficients
}
