package autoscale

import (
	"time"

	"github.com/heporcloud/hepor/predictors/forecast"
)

// ForecastFit is the slow part of a gauge's work. It shares nothing that changes with its gauge.
type ForecastFit struct {
	// gauge identifies whose fit it is. Run does not read it.
	gauge *Gauge
	// Either history is to be fitted, or a forecaster is to be rebuilt from the past.
	history forecast.History
	step    time.Duration
	past    []float64
}

// FitResult is the result of a ForecastFit.
type FitResult struct {
	gauge      *Gauge
	model      *forecast.Model
	forecaster *forecast.Forecaster
}

// Run does the work, and may be called on any goroutine. It rebuilds a forecaster by replaying the past with every fit,
// since the weights of its models and its upper bounds come from the errors that it made along the way.
func (s *ForecastFit) Run() *FitResult {
	if s.past == nil {
		return &FitResult{gauge: s.gauge, model: s.history.Fit()}
	}
	forecaster := forecast.New(s.step, horizon)
	for _, peak := range s.past {
		forecaster.Observe(peak)
		if forecaster.Due() {
			forecaster.Adopt(forecaster.Snapshot().Fit())
		}
	}
	return &FitResult{gauge: s.gauge, forecaster: forecaster}
}

// refit makes a fit due, unless one is due or running already.
func (g *Gauge) refit() {
	if !g.fitting && g.dueFit == nil {
		g.dueFit, g.refitAfter = &ForecastFit{gauge: g, history: g.forecaster.Snapshot()}, g.at+refitPause*Step(g.window)
	}
}

// DueFit returns work that is due, or nil. There is no more until its result has been adopted.
func (g *Gauge) DueFit() *ForecastFit {
	fit := g.dueFit
	if fit != nil {
		g.dueFit, g.fitting = nil, true
	}
	return fit
}

// Adopt takes in the result of a fit, unless it is another gauge's.
func (g *Gauge) Adopt(result *FitResult) {
	if result.gauge != g {
		return
	}
	g.fitting = false
	if result.model != nil {
		g.forecaster.Adopt(result.model)
		return
	}
	g.forecaster = result.forecaster
	g.estimates = g.forecaster.Forecast()
	for _, peak := range g.missed {
		g.observe(peak)
	}
	g.missed = nil
}
