package autoscale

import (
	"math"
	"slices"
	"testing"
	"time"
)

var limits = Limits{Tolerance: 0.2, Threshold: 0.8}

// feed gives a gauge a load for some minutes, with its fits run at once, and returns the steps that ended.
func feed(g *Gauge, minutes int, load func(minute int) Load) (peaks []float64) {
	for range minutes {
		g.Set(load(int(g.at / time.Minute)))
		for _, peak := range g.Advance(g.at + time.Minute) {
			peaks = append(peaks, float64(peak.Load))
		}
		if fit := g.DueFit(); fit != nil {
			g.Adopt(fit.Run())
		}
	}
	return peaks
}

func steady(load Load) func(int) Load { return func(int) Load { return load } }

// officeHours is 100 from 9:00 to 17:00, and 10 otherwise.
func officeHours(minute int) Load {
	if hour := minute / 60 % 24; hour >= 9 && hour < 17 {
		return 100
	}
	return 10
}

func near(got, want Load) bool { return math.Abs(float64(got-want)) <= 0.05*float64(want) }

func TestAStepIsItsHighestMeanOverATick(t *testing.T) {
	g := NewGauge(window, 0, nil)
	for _, change := range []struct {
		at   time.Duration
		load Load
	}{{0, 10}, {60 * time.Second, 70}, {70 * time.Second, 10}, {15 * time.Minute, Load(math.NaN())}} {
		ended := g.Advance(change.at)
		g.Set(change.load)
		if change.at == 15*time.Minute && !slices.Equal(ended, []Peak{{0, 20}}) {
			t.Errorf("the first step is %v", ended)
		}
	}
	if ended := g.Advance(time.Hour); len(ended) > 0 || len(g.Readings()) > 0 {
		t.Errorf("an unknown load gave the steps %v and the readings %v", ended, g.Readings())
	}
}

func TestTheMorningIsForeseenByANewLeaderToo(t *testing.T) {
	g := NewGauge(window, 0, nil)
	past := feed(g, 4*24*60+8*60+45, officeHours)
	successor := NewGauge(window, g.at, past)
	fit := successor.DueFit()
	successor.Set(10)
	successor.Advance(g.at + 10*time.Minute)
	if o := successor.CapacityNeed(0.8, 1000, limits); o.Keep < 1000 {
		t.Errorf("without its forecast, the new leader would keep only %v", o.Keep)
	}
	successor.Adopt(fit.Run())
	feed(g, 10, officeHours)
	for _, gauge := range []*Gauge{g, successor} {
		if o := gauge.CapacityNeed(0.8, 20, limits); o.Need[4] > 25 || !near(o.Need[5], 125) || o.Surge {
			t.Errorf("at 8:55 the need is %v", o.Need)
		}
	}
}

func TestASurgeNeedsBothLimitsAndBringsOnAFit(t *testing.T) {
	for _, c := range []struct {
		load, healthy Load
		limits        Limits
		surge         bool
	}{
		{125, 150, limits, true}, {115, 130, limits, false}, {125, 160, limits, false},
		{115, 130, Limits{0.1, 0.8}, true}, {125, 160, Limits{0.2, 0.7}, true},
	} {
		g := NewGauge(window, 0, nil)
		feed(g, 27*15, steady(100))
		feed(g, 1, steady(c.load))
		o := g.CapacityNeed(0.8, c.healthy, c.limits)
		if refit := g.DueFit() != nil; o.Surge != c.surge || refit != c.surge || o.Need[0] < c.load/0.8 {
			t.Errorf("%+v: surge %v, refit %v, need %v", c, o.Surge, refit, o.Need[0])
		}
	}
}

func TestOnlyASustainedRiseIsCarriedOn(t *testing.T) {
	for name, c := range map[string]struct {
		load func(minute int) Load
		peak Load
	}{
		"jump": {steady(114), 114},
		"ramp": {func(minute int) Load { return Load(100 + minute - 59) }, 144},
	} {
		g := NewGauge(window, 0, nil)
		feed(g, 60, steady(100))
		feed(g, 14, c.load)
		if o := g.CapacityNeed(0.8, 1000, limits); o.Basis.Peak != c.peak {
			t.Errorf("after a %s the peak is %v, want %v", name, o.Basis.Peak, c.peak)
		}
	}
}

func TestOneSpikeDoesNotHoldCapacityForLong(t *testing.T) {
	for calm := 2; calm < 60; calm += 3 {
		g := NewGauge(window, 0, nil)
		feed(g, 15*calm, func(minute int) Load { return 10 + Load(minute%7)/100 })
		feed(g, 90, steady(100))
		feed(g, 90, steady(10))
		if o := g.CapacityNeed(0.8, 125, limits); o.Keep > 25 {
			t.Errorf("after %d calm steps, three windows after the spike it keeps %v", calm, o.Keep)
		}
	}
}

func TestCapacityEstimator(t *testing.T) {
	var y CapacityEstimator
	y.Add(3, 0.02)
	if capacity, sure := y.Capacity(); sure || capacity != 30 {
		t.Errorf("an idle replica gives %v, sure %v", capacity, sure)
	}
	for _, capacity := range []Load{200, 50} { // an update makes it slower
		for i := range 5000 {
			use := 0.2 + float64(i%7)/10
			y.Add(capacity*Load(use), use+0.01)
		}
		if got, sure := y.Capacity(); !sure || !near(got, capacity) {
			t.Errorf("learnt %v, want %v", got, capacity)
		}
	}
}
