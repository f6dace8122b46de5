package autoscale

import (
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/predictors/forecast"
)

// Tick returns how often a service's load is read and its plan followed.
func Tick(window time.Duration) time.Duration { return window / ticksPerWindow }

// Step returns how often a service's load is recorded and forecast.
func Step(window time.Duration) time.Duration { return Tick(window) * ticksPerStep }

// Gauge follows one service's load. A reading is the mean over a tick, and the value of a step its highest reading,
// because capacity must hold throughout. Its times count from any fixed origin.
type Gauge struct {
	window time.Duration
	// warmAt is when the series is long enough for its forecast to be believed.
	warmAt time.Duration
	// load has held since at, and is NaN while it is not known. sum and known are its integral and time within the tick.
	load      float64
	at, known time.Duration
	sum       float64
	// readings are the latest, newest last, and peak is the highest in the step under way.
	readings []Load
	peak     float64

	// forecaster is nil while one is being rebuilt, and missed holds the steps that have ended meanwhile.
	forecaster *forecast.Forecaster
	missed     []float64
	estimates  []forecast.Estimate
	// expected was the forecast for the step of the latest reading.
	expected   float64
	dueFit     *ForecastFit
	fitting    bool
	skipped    bool
	refitAfter time.Duration
}

// NewGauge starts from the peaks of the steps before now, with NaN for those that are unknown.
func NewGauge(window, now time.Duration, past []float64) *Gauge {
	g := &Gauge{window: window, at: now, load: math.NaN(), peak: math.NaN(), expected: math.NaN()}
	g.warmAt = now - Step(window)*time.Duration(len(past)) + min(warmUpSteps*Step(window), maxWarmUp)
	if len(past) == 0 {
		g.forecaster = forecast.New(Step(window), horizon)
	} else {
		g.dueFit = &ForecastFit{gauge: g, step: Step(window), past: past}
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
		g.at = until
		if until < end {
			break
		}
		g.endTick()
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

// endTick turns the tick that has ended into a reading. A tick without a known load drops all readings.
func (g *Gauge) endTick() {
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

// Skip turns forecasting off, for a policy that does not use it.
func (g *Gauge) Skip() { g.skipped = true }

// Readings returns those of the last half window, newest last. There are none while the load is unknown.
func (g *Gauge) Readings() []Load { return g.readings }

// Forecast returns the estimates of the peak of the step under way and of those after it, and when the first began.
func (g *Gauge) Forecast() ([]forecast.Estimate, time.Duration) {
	estimates := slices.Clone(g.estimates)
	var peak float64
	if len(g.readings) > 0 {
		peak = float64(g.readings[len(g.readings)-1])
	}
	for i := range estimates {
		peak = max(peak, estimates[i].Value)
		estimates[i].Upper = min(estimates[i].Upper, maxReserve*peak)
	}
	return estimates, g.at.Truncate(Step(g.window))
}

// Limits define a surge: a load that exceeds its forecast by the Tolerance, and uses more than the Threshold of the
// capacity that serves it. Both are fractions.
type Limits struct{ Tolerance, Threshold float64 }

// CapacityNeed says what a service with this much healthy capacity will need. The forecast must fit within the target
// utilisation, and its upper bound within the capacity. Since a forecast ages, the latest readings set a floor.
func (g *Gauge) CapacityNeed(target float64, healthy Load, limits Limits) CapacityNeed {
	o := Flat(g.window, 0, Basis{})
	if len(g.readings) == 0 {
		o.Keep = math.MaxFloat64
		return o
	}
	now := g.readings[len(g.readings)-1]
	o.Basis = Basis{Now: now, Forecast: Load(g.expected)}
	floor := now
	o.Surge = now > Load(g.expected*(1+limits.Tolerance)) && now > healthy*Load(limits.Threshold)
	if o.Surge {
		floor += now - Load(max(g.expected, 0)) // its end is unknown, so allow for the same excess again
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
			if g.at < g.warmAt {
				mean = min(mean, recent)
			}
		}
		o.Basis.Peak = max(o.Basis.Peak, likely, mean)
		need = max(need, o.Basis.Peak/Load(target), min(bound, maxReserve*o.Basis.Peak))
		o.Need[i], sum = need, sum+mean
	}
	o.Mean, o.Keep = sum/ticksPerWindow, max(need, recent/Load(target))
	if g.forecaster == nil || len(g.readings) < trendTicks { // too little is known to remove a replica
		o.Keep = math.MaxFloat64
	}
	return o
}

// slope returns by how much the load rises in a tick, or zero. It takes the lesser rise of the last two periods, so
// that neither a single jump nor noise counts as a trend.
func (g *Gauge) slope() Load {
	last := len(g.readings) - 1
	if last < 2*trendTicks {
		return 0
	}
	first, middle, latest := g.readings[last-2*trendTicks], g.readings[last-trendTicks], g.readings[last]
	return max(min(middle-first, latest-middle), 0) / trendTicks
}
