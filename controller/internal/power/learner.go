package power

import (
	"math"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/predictors/power"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// steadyWithin is how far two loads in a row may differ for watts to be paired with them. Meters lag and average.
	steadyWithin = 0.1
	// fitEvery is the number of new pairs between fits.
	fitEvery = 30
	// curveChange and levelChange are the least relative changes that are worth an entry in the Raft log.
	curveChange, levelChange = 0.03, 0.1
	// A level is a moving average over about levelMemory readings, and is used once it has minReadings.
	minReadings, levelMemory = 3, 100
)

// learner gathers one host's measurements. It is safe for concurrent use.
type learner struct {
	mu        sync.Mutex
	reservoir power.Reservoir
	unfitted  int

	load     float64
	sampled  time.Time
	watts    protocol.Watts
	measured time.Time

	off, boot level
}

// level is the mean draw in one power state.
type level struct {
	mean  protocol.Watts
	count int
	fresh bool
}

func (l *level) add(watts protocol.Watts) {
	l.count, l.fresh = min(l.count+1, levelMemory), true
	l.mean += (watts - l.mean) / protocol.Watts(l.count)
}

// changes returns the mean if it differs materially from the stored one, and otherwise zero.
func (l *level) changes(stored protocol.Watts) protocol.Watts {
	due := l.fresh && l.count >= minReadings
	l.fresh = false
	if due && differs(l.mean, stored, levelChange) {
		return l.mean
	}
	return 0
}

func differs(watts, stored protocol.Watts, share float64) bool {
	return math.Abs(float64(watts-stored)) > share*float64(stored)
}

// forget drops all measurements.
func (l *learner) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reservoir, l.unfitted, l.measured, l.off, l.boot = power.Reservoir{}, 0, time.Time{}, level{}, level{}
}

// measure takes a BMC's watts, with the host's power as the cluster and as the BMC see it.
func (l *learner) measure(believed, read protocol.Power, watts protocol.Watts, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case believed == protocol.PowerOn && read == protocol.PowerOn:
		l.watts, l.measured = watts, now
	case believed == protocol.PowerOff && read == protocol.PowerOff:
		l.off.add(watts)
	case believed == protocol.PowerBooting && (read == protocol.PowerOn || read == protocol.PowerBooting):
		l.boot.add(watts)
	}
}

// sample pairs a load with the watts measured in the time that it covers, and reports whether a fit is due.
func (l *learner) sample(stats *protocol.Stats, heartbeat time.Duration, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	watts, measured := l.watts, l.measured.After(l.sampled)
	if stats.WattsSource == protocol.FromHwmon {
		watts, measured = stats.Watts, true
	}
	if measured && now.Sub(l.sampled) < 3*heartbeat && math.Abs(stats.Load-l.load) <= steadyWithin {
		l.reservoir.Add(power.Reading{Load: stats.Load, Watts: float64(watts)})
		l.unfitted++
	}
	l.load, l.sampled = stats.Load, now
	return l.unfitted >= fitEvery
}

func (l *learner) fit(prior protocol.Curve) (core.Fit, error) {
	l.mu.Lock()
	readings := l.reservoir.Readings()
	l.unfitted = 0
	l.mu.Unlock()
	points := make([]float64, len(prior))
	for i, watts := range prior {
		points[i] = float64(watts)
	}
	curve, err := power.Fit(readings, points)
	if err != nil {
		return core.Fit{}, err
	}
	fit := core.Fit{Readings: curve.Readings}
	for _, watts := range curve.Watts {
		fit.Curve = append(fit.Curve, protocol.Watts(math.Round(watts*100)/100))
	}
	return fit, fit.Curve.Validate()
}

// changes returns what differs materially from the figures that are stored.
func (l *learner) changes(s *hostConfig) (engine.Fitted, bool) {
	l.mu.Lock()
	fitted := engine.Fitted{OffWatts: l.off.changes(s.learnt.OffWatts), BootWatts: l.boot.changes(s.learnt.Boot.Watts)}
	due := l.unfitted >= fitEvery
	l.mu.Unlock()
	if due {
		if fit, err := l.fit(s.curve); err == nil && curveChanged(fit.Curve, s.learnt.Watts) {
			fitted.Curve = fit.Curve
		}
	}
	return fitted, fitted.Curve != nil || fitted.OffWatts != 0 || fitted.BootWatts != 0
}

func curveChanged(curve, stored protocol.Curve) bool {
	for i, watts := range curve {
		if stored == nil || differs(watts, stored.At(float64(i)/float64(len(curve)-1)), curveChange) {
			return true
		}
	}
	return false
}
