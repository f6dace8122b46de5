package forecast

import (
	"math"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
)

// The members of the blend. The first three need no fit.
const (
	persistence = iota
	yesterday
	lastWeek
	dailySmoothing
	weeklySmoothing
	seasonalARIMA
	dailyDecomposition
	weeklyDecomposition
	logRegression
	linearRegression
	memberCount
)

// member is a fitted model that has seen its series up to now.
type member interface {
	observe(value float64)
	// forecast fills path with the next steps, and changes nothing.
	forecast(path []float64)
}

// seasons are lengths in steps, or 0 for a season that the steps cannot follow.
type seasons struct{ day, week int }

func seasonsOf(step time.Duration) seasons {
	in := func(span time.Duration) int {
		if step <= 0 || step >= span || span%step != 0 || span/step > maxWindow/2 {
			return 0
		}
		return int(span / step)
	}
	return seasons{day: in(24 * time.Hour), week: in(7 * 24 * time.Hour)}
}

// window is how many steps are remembered: six weeks, within limits.
func (s seasons) window() int { return min(max(6*s.week, 42*s.day, 1008), maxWindow) }

// refitEvery is a fixed share of the window, so that fitting costs about the same per step whatever a step's length.
func (s seasons) refitEvery() int { return s.window() / 21 }

// History is what a forecaster had seen at one moment. It shares nothing with the forecaster.
type History struct {
	seasons seasons
	values  []float64
	steps   int
}

// Model is a set of fitted members, for one forecaster to adopt.
type Model struct {
	// members is nil where the history was too short.
	members         [memberCount]member
	fittedAt, steps int
}

func (m *Model) observe(value float64) {
	m.steps++
	for _, each := range m.members {
		if each != nil {
			each.observe(value)
		}
	}
}

// Fit is the slow part of forecasting, and may run on any goroutine while the forecaster goes on.
func (h History) Fit() *Model {
	model := &Model{fittedAt: h.steps, steps: h.steps}
	size := floats.Norm(h.values, 1) / float64(len(h.values))
	if len(h.values) < minHistory || size == 0 {
		return model
	}
	// Below a hundredth of the mean the logarithmic scale turns linear, so it takes zeros and negative values.
	logs, linear := scale{unit: size / 100, logarithmic: true}, scale{unit: size}
	y := logs.all(h.values)
	day, week := h.seasons.day, h.seasons.week
	twice := func(period int) bool { return period > 0 && len(y) >= 2*period }

	model.members[linearRegression] = scaled{linear, fitRegression(linear.all(h.values), h.seasons)}
	model.members[logRegression] = scaled{logs, fitRegression(y, h.seasons)}
	model.members[seasonalARIMA] = scaled{logs, fitLoadARIMA(y, day)}
	var periods []int
	if twice(day) {
		periods = append(periods, day)
		model.members[dailySmoothing] = scaled{logs, fitHoltWinters(y, day)}
		model.members[dailyDecomposition] = scaled{logs, fitDecomposition(y, periods)}
	}
	if twice(week) {
		model.members[weeklySmoothing] = scaled{logs, fitHoltWinters(y, week)}
		model.members[weeklyDecomposition] = scaled{logs, fitDecomposition(y, append(periods, week))}
	}
	return model
}

// scale takes a series to numbers near 1, so that no constant of a model depends on the load's unit.
type scale struct {
	unit        float64
	logarithmic bool
}

func (s scale) to(x float64) float64 {
	if s.logarithmic {
		return math.Asinh(x / s.unit)
	}
	return x / s.unit
}

func (s scale) from(y float64) float64 {
	if s.logarithmic {
		return math.Sinh(y) * s.unit
	}
	return y * s.unit
}

func (s scale) all(values []float64) []float64 {
	y := make([]float64, len(values))
	for i, value := range values {
		y[i] = s.to(value)
	}
	return y
}

// scaled is a member that works on another scale.
type scaled struct {
	scale scale
	inner member
}

func (s scaled) observe(value float64) { s.inner.observe(s.scale.to(value)) }

func (s scaled) forecast(path []float64) {
	s.inner.forecast(path)
	for h, y := range path {
		path[h] = s.scale.from(y)
	}
}

// minimise returns the best point that Nelder-Mead finds within a number of evaluations, or start if it finds none.
func minimise(cost func([]float64) float64, start []float64, evaluations int) []float64 {
	problem := optimize.Problem{Func: func(x []float64) float64 {
		if c := cost(x); finite(c) {
			return c
		}
		return math.MaxFloat64
	}}
	settings := &optimize.Settings{FuncEvaluations: evaluations}
	result, err := optimize.Minimize(problem, start, settings, &optimize.NelderMead{SimplexSize: 0.7})
	if err != nil {
		return start
	}
	return result.X
}
