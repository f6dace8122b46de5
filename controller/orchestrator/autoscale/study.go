package autoscale

import (
	"time"

	"github.com/heporcloud/hepor/predictors/forecast"
)

// refitPause is how many steps must lie between fits for a surge to bring on another.
const refitPause = 8

// ForecastFit is the slow part of a gauge's work. It shares nothing that changes with its gauge.
type ForecastFit struct {
	// gauge is only compared.
	gauge *Gauge
	// Either history is to be fitted, or a forecaster is to be rebuilt from the past.
	history forecast.History
	step    time.Duration
	past    []float64
}

// Finding is the outcome of a Study.
type Finding struct {
	gauge      *Gauge
	model      *forecast.Model
	forecaster *forecast.Forecaster
}

// Run may be called on any goroutine. A forecaster is rebuilt by living through its past again, fits and all, since
// the weights of its blend and its upper bounds come from the errors that it made then.
func (s *ForecastFit) Run() *Finding {
	if s.past == nil {
		return &Finding{gauge: s.gauge, model: s.history.Fit()}
	}
	forecaster := forecast.New(s.step, horizon)
	for _, peak := range s.past {
		if forecaster.Observe(peak); forecaster.Due() {
			forecaster.Adopt(forecaster.Snapshot().Fit())
		}
	}
	return &Finding{gauge: s.gauge, forecaster: forecaster}
}

func (g *Gauge) refit() {
	if !g.studying && g.study == nil {
		g.study, g.refitAfter = &ForecastFit{gauge: g, history: g.forecaster.Snapshot()}, g.at+refitPause*Step(g.window)
	}
}

// DueFit returns work that is due, or nil. There is no more until its finding has been adopted.
func (g *Gauge) DueFit() *ForecastFit {
	study := g.study
	if study != nil {
		g.study, g.studying = nil, true
	}
	return study
}

// Adopt takes in a finding, unless it is another gauge's.
func (g *Gauge) Adopt(f *Finding) {
	if f.gauge != g {
		return
	}
	if g.studying = false; f.model != nil {
		g.forecaster.Adopt(f.model)
		return
	}
	g.forecaster = f.forecaster
	g.estimates = g.forecaster.Forecast()
	for _, peak := range g.missed {
		g.observe(peak)
	}
	g.missed = nil
}
