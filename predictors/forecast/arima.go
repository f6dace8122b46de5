package forecast

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// order names a seasonal ARIMA model by the lags of its factors. SARIMA(0,1,1)(0,1,1,12) has differences and moving
// averages at lags 1 and 12, and no autoregression.
type order struct{ autoregressions, differences, movingAverages []int }

// polynomial holds the coefficients of the powers of the lag operator, from the 0th, which is 1.
type polynomial []float64

// times returns p (1 + c B^lag).
func (p polynomial) times(c float64, lag int) polynomial {
	product := make(polynomial, len(p)+lag)
	copy(product, p)
	floats.AddScaled(product[lag:], c, p)
	return product
}

// past applies all but the 0th power to the step that would follow y.
func (p polynomial) past(y []float64) (sum float64) {
	for lag := 1; lag < len(p); lag++ {
		sum += p[lag] * y[len(y)-lag]
	}
	return sum
}

type arima struct {
	// coefficients are those of the autoregressions, and then of the moving averages.
	coefficients         []float64
	sigma, logLikelihood float64
	difference           polynomial
	// recent holds as many values as differencing needs.
	recent []float64
	filter *armaFilter
}

// fitLoadARIMA fits SARIMA(1,0,1)(0,1,1) to the last two weeks. It fits ARIMA(1,1,1) if there are under three days, or
// if steps are so short that the season would be too slow to fit.
func fitLoadARIMA(y []float64, day int) *arima {
	const maxSeason, evaluations = 96, 50
	if day == 0 || day > maxSeason || len(y) < max(3*day, day+minHistory) {
		return fitARIMA(tail(y, 2000), order{[]int{1}, []int{1}, []int{1}}, []float64{0.3, -0.3}, evaluations)
	}
	seasonal := order{[]int{1}, []int{day}, []int{1, day}}
	return fitARIMA(tail(y, max(14*day, 200)), seasonal, []float64{0.9, 0, -0.8}, evaluations)
}

// fitARIMA maximises the exact Gaussian likelihood of the differenced series, starting from the given coefficients.
func fitARIMA(y []float64, o order, start []float64, evaluations int) *arima {
	a := &arima{difference: polynomial{1}, coefficients: make([]float64, len(start))}
	for _, lag := range o.differences {
		a.difference = a.difference.times(-1, lag)
	}
	lost := len(a.difference) - 1
	a.recent = slices.Clone(tail(y, lost))
	w := make([]float64, len(y)-lost)
	for t := range w {
		w[t] = y[t+lost] + a.difference.past(y[:t+lost])
	}
	// Coefficients within this limit keep every factor stationary and invertible.
	const limit = 0.999
	run := func(x []float64) float64 {
		for i := range x {
			a.coefficients[i] = limit * math.Tanh(x[i])
		}
		a.evaluate(o, w)
		return -a.logLikelihood
	}
	x := make([]float64, len(start))
	for i, c := range start {
		x[i] = math.Atanh(c / limit)
	}
	run(minimise(run, x, evaluations))
	return a
}

// evaluate filters w under the present coefficients, with the variance that makes it likeliest.
func (a *arima) evaluate(o order, w []float64) {
	ar, ma := polynomial{1}, polynomial{1}
	for i, lag := range o.autoregressions {
		ar = ar.times(-a.coefficients[i], lag)
	}
	for i, lag := range o.movingAverages {
		ma = ma.times(a.coefficients[len(o.autoregressions)+i], lag)
	}
	a.filter = newARMAFilter(ar, ma)
	var squares, logVariances float64
	for _, value := range w {
		miss, variance := a.filter.update(value)
		squares += miss * miss / variance
		logVariances += math.Log(variance)
	}
	n := float64(len(w))
	a.sigma = math.Sqrt(squares / n)
	a.logLikelihood = -(n*(math.Log(2*math.Pi*squares/n)+1) + logVariances) / 2
}

func (a *arima) observe(value float64) {
	a.filter.update(value + a.difference.past(a.recent))
	a.recent = append(a.recent, value)[1:]
}

func (a *arima) forecast(path []float64) {
	state, y := slices.Clone(a.filter.state), slices.Clone(a.recent)
	for h := range path {
		path[h] = state[0] - a.difference.past(y)
		y = append(y, path[h])
		a.filter.advance(state)
	}
}

// armaFilter is the exact Kalman filter of a stationary ARMA process with shocks of variance 1. It uses the
// Chandrasekhar recursions (Morf, Sidhu and Kailath, 1974): the state's covariance changes by a matrix of rank one,
// weight × change × changeᵀ, so a step costs the length of the state and not its square.
type armaFilter struct {
	ar polynomial
	// state holds the forecasts of the next steps. gain is not yet divided by variance, that of the next miss.
	state, gain, change []float64
	variance, weight    float64
}

func newARMAFilter(ar, ma polynomial) *armaFilter {
	size := max(len(ar)-1, len(ma))
	gamma := autocovariances(ar, ma, size+1)
	return &armaFilter{
		ar: ar, state: make([]float64, size), gain: gamma[1:], change: slices.Clone(gamma[1:]),
		variance: gamma[0], weight: -1 / gamma[0],
	}
}

// advance multiplies a vector by the transition matrix.
func (f *armaFilter) advance(v []float64) {
	next := -f.ar.past(v)
	copy(v, v[1:])
	v[len(v)-1] = next
}

func (f *armaFilter) update(value float64) (miss, variance float64) {
	miss, variance = value-f.state[0], f.variance
	f.advance(f.state)
	floats.AddScaled(f.state, miss/variance, f.gain)

	head := f.change[0]
	if math.Abs(head) < 1e-100 { // the filter has settled, and subnormal numbers are slow
		head = 0
	}
	pull := f.weight * head
	f.advance(f.change)
	f.variance += pull * head
	floats.AddScaled(f.gain, pull, f.change)
	floats.AddScaled(f.change, -head/f.variance, f.gain)
	f.weight += pull * pull / variance
	return miss, variance
}

// autocovariances returns those at the first n lags, where n is at least len(ar). They are NaN for a unit root.
func autocovariances(ar, ma polynomial, n int) []float64 {
	// psi is the response to one shock.
	psi := slices.Clone(ma)
	for j := range psi {
		psi[j] -= ar[:min(len(ar), j+1)].past(psi[:j])
	}
	gamma := make([]float64, n)
	for k := range ma {
		gamma[k] = floats.Dot(ma[k:], psi[:len(ma)-k])
	}
	p := len(ar)
	system := mat.NewDense(p, p, nil)
	for k := range p {
		for lag, c := range ar {
			column := max(k-lag, lag-k)
			system.Set(k, column, system.At(k, column)+c)
		}
	}
	first := mat.NewVecDense(p, gamma[:p])
	if err := first.SolveVec(system, first); err != nil {
		floats.AddConst(math.NaN(), gamma)
	}
	for k := p; k < n; k++ {
		gamma[k] -= ar.past(gamma[:k])
	}
	return gamma
}
