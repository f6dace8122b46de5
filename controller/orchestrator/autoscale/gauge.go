package autoscale

import (
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/predictors/forecast"
)

const (
	// A window is two steps of the forecast, which is made anew after each. A step is measured in ticks.
	ticksPerWindow = 30
	ticksPerStep   = ticksPerWindow / 2
	// horizon is how many steps are forecast, so that the window is covered until the end of the first.
	horizon = 3
	// trendTicks is the length of each of the two stretches through which a load must have risen to count as rising.
	trendTicks = ticksPerStep / 2
	// trendGain allows for a rise that steepens, as that of a crowd does.
	trendGain = 3
	// maxReserve is the multiple of the expected peak beyond which an upper bound is not believed. After one jump in a
	// calm load the bound is vast, for as long as that jump is among its few errors.
	maxReserve = 2
	// youth is how many steps must have been seen, or nearly a day, for a forecast to be believed beyond the latest
	// readings. Models that are fitted to fewer take a single spike for a rhythm.
	youth = 64
)

// Tick returns how often a service's load is read and its plan followed.
func Tick(window time.Duration) time.Duration { return window / ticksPerWindow }

// Step returns how often a service's load is recorded and forecast.
func Step(window time.Duration) time.Duration { return Tick(window) * ticksPerStep }

// Gauge follows one service's load. A reading is the mean over a tick, and the value of a step its highest reading,
// because capacity must hold throughout. Its times count from any fixed origin.
type Gauge struct {
	window time.Duration
	// grownAt is when the series outgrows its youth.
	grownAt time.Duration
	// load has held since at, and is NaN while it is not known. sum and known are its integral and time within the tick.
	load      float64
	at, known time.Duration
	sum       float64
	// readings are the latest, newest last, and peak is the highest in the step under way.
	readings []Load
	peak     float64

	// forecaster is nil while one is being rebuilt, and missed holds the steps that it will have to be told.
	forecaster *forecast.Forecaster
	missed     []float64
	estimates  []forecast.Estimate
	// expected was the forecast for the step of the latest reading.
	expected   float64
	study      *ForecastFit
	studying   bool
	skipped    bool
	refitAfter time.Duration
}

// NewGauge starts from the peaks of the steps before now, with NaN for those that are unknown.
func NewGauge(window, now time.Duration, past []float64) *Gauge {
	g := &Gauge{window: window, at: now, load: math.NaN(), peak: math.NaN(), expected: math.NaN()}
	g.grownAt = now - Step(window)*time.Duration(len(past)) + min(youth*Step(window), 23*time.Hour)
	if len(past) == 0 {
		g.forecaster = forecast.New(Step(window), horizon)
	} else {
		g.study = &ForecastFit{gauge: g, step: Step(window), past: past}
	}
	return g
}

// Window returns the length of the window.
func (g *Gauge) Window() time.Duration { return g.window }

// Next returns when the tick under way ends.
func (g *Gauge) Next() time.Duration { return g.at.Truncate(Tick(g.window)) + Tick(g.window) }

// Peak is the value of a step that has ended. Index counts steps from the origin.
type Peak struct {
	Index int64
	Load  Load
}

// Advance says that the load has held until now, and returns the known steps that have ended.
func (g *Gauge) Advance(now time.Duration) (ended []Peak) {
	for g.at < now {
		end := g.Next()
		until := min(end, now)
		if !math.IsNaN(g.load) {
			g.sum, g.known = g.sum+g.load*float64(until-g.at), g.known+until-g.at
		}
		if g.at = until; until < end {
			break
		}
		g.read()
		if step := Step(g.window); end%step == 0 {
			if !math.IsNaN(g.peak) {
				ended = append(ended, Peak{int64(end/step) - 1, Load(g.peak)})
			}
			g.observe(g.peak)
			g.peak = math.NaN()
		}
	}
	return ended
}

// Set gives the load from the last Advance on. NaN says that it is not known.
func (g *Gauge) Set(load Load) { g.load = float64(load) }

func (g *Gauge) read() {
	if g.known == 0 {
		g.readings = g.readings[:0]
		return
	}
	reading := g.sum / float64(g.known)
	if len(g.readings) == ticksPerStep {
		g.readings = slices.Delete(g.readings, 0, 1)
	}
	g.readings, g.sum, g.known = append(g.readings, Load(reading)), 0, 0
	if !(g.peak >= reading) {
		g.peak = reading
	}
	if len(g.estimates) > 0 {
		g.expected = g.estimates[0].Value
	}
}

func (g *Gauge) observe(peak float64) {
	if g.skipped {
		return
	}
	if g.forecaster == nil {
		g.missed = append(g.missed, peak)
		return
	}
	g.forecaster.Observe(peak)
	g.estimates = g.forecaster.Forecast()
	if g.forecaster.Due() {
		g.refit()
	}
}

// Skip drops the forecast, for a policy that goes by none.
func (g *Gauge) Skip() { g.skipped = true }

// Readings returns those of the last half window, newest last. There are none while the load is unknown.
func (g *Gauge) Readings() []Load { return g.readings }

// Forecast returns the estimates of the peak of the step under way and of those after it, and when the first began.
func (g *Gauge) Forecast() ([]forecast.Estimate, time.Duration) {
	believed := slices.Clone(g.estimates)
	var peak float64
	if len(g.readings) > 0 {
		peak = float64(g.readings[len(g.readings)-1])
	}
	for i := range believed {
		peak = max(peak, believed[i].Value)
		believed[i].Upper = min(believed[i].Upper, maxReserve*peak)
	}
	return believed, g.at.Truncate(Step(g.window))
}

// Limits are when a load counts as a surge: when it exceeds its forecast by the Tolerance, and fills the Threshold of
// the capacity that serves it. Both are shares.
type Limits struct{ Tolerance, Threshold float64 }

// Outlook says what a service with this much healthy capacity will need. The forecast must fit within the target
// utilisation, and its upper bound within the capacity. Since a forecast ages, the latest readings set a floor.
func (g *Gauge) Outlook(target float64, healthy Load, limits Limits) Outlook {
	o := Flat(g.window, 0, Basis{})
	if len(g.readings) == 0 {
		o.Keep = math.MaxFloat64
		return o
	}
	now := g.readings[len(g.readings)-1]
	o.Basis = Basis{Now: now, Forecast: Load(g.expected)}
	floor := now
	if o.Surge = now > Load(g.expected*(1+limits.Tolerance)) && now > healthy*Load(limits.Threshold); o.Surge {
		floor += now - Load(max(g.expected, 0)) // nothing says where it will end, so allow for as much again
		if g.at >= g.refitAfter && g.forecaster != nil {
			g.refit()
		}
	}
	slope, recent, offset := g.slope(), slices.Max(g.readings), int(g.at/o.Tick%ticksPerStep)
	var need, sum Load
	for i := range o.Need {
		likely, bound := max(floor, now+slope*Load(min(trendGain*(i+1), ticksPerWindow))), Load(0)
		mean := now
		if len(g.estimates) > 0 {
			estimate := g.estimates[(offset+i)/ticksPerStep]
			mean, bound = Load(max(estimate.Value, 0)), Load(estimate.Upper)
			if g.at < g.grownAt {
				mean = min(mean, recent)
			}
		}
		o.Basis.Peak = max(o.Basis.Peak, likely, mean)
		need = max(need, o.Basis.Peak/Load(target), min(bound, maxReserve*o.Basis.Peak))
		o.Need[i], sum = need, sum+mean
	}
	o.Mean, o.Keep = sum/ticksPerWindow, max(need, recent/Load(target))
	if g.forecaster == nil || len(g.readings) < trendTicks { // too little is known yet to give anything up
		o.Keep = math.MaxFloat64
	}
	return o
}

// slope returns the rise in a tick of a load that has been rising: the lesser of the last two stretches, so that
// neither a single jump nor noise passes for a trend.
func (g *Gauge) slope() Load {
	last := len(g.readings) - 1
	if last < 2*trendTicks {
		return 0
	}
	first, middle, latest := g.readings[last-2*trendTicks], g.readings[last-trendTicks], g.readings[last]
	return max(min(middle-first, latest-middle), 0) / trendTicks
}
