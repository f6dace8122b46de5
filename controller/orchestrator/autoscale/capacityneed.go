package autoscale

import (
	"strconv"
	"time"
)

// CapacityNeed is what a service will need. Capacities in it include the headroom that the target utilisation leaves.
type CapacityNeed struct {
	// Need[i] is the most capacity that is needed within the next i+1 ticks, so it never falls as i rises. It reaches to
	// the end of the window.
	Need []Load
	Tick time.Duration
	// Keep is the capacity below which no replica is removed.
	Keep Load
	// Mean is the load that is expected over the window, at which energy is computed.
	Mean Load
	// Surge says that the load has far exceeded its forecast, so that speed counts and energy does not.
	Surge bool
	// Basis says what Need rests on.
	Basis Basis
}

// Basis is the figures behind a CapacityNeed, for the reason of a decision.
type Basis struct {
	// Rule names the way of scaling, if it is not by forecast.
	Rule string
	// Now is the latest reading, Forecast what had been forecast for now, and Peak the most that is expected.
	Now, Forecast, Peak Load
}

// Flat returns an outlook that asks for the same capacity throughout.
func Flat(window time.Duration, need Load, basis Basis) CapacityNeed {
	o := CapacityNeed{Need: make([]Load, ticksPerWindow), Tick: Tick(window), Keep: need, Mean: basis.Now, Basis: basis}
	for i := range o.Need {
		o.Need[i] = need
	}
	return o
}

func (o *CapacityNeed) window() time.Duration { return o.Tick * time.Duration(len(o.Need)) }

// ticks returns the index in Need of the first tick that a replica with this delay serves from its start.
func (o *CapacityNeed) ticks(delay time.Duration) int {
	return min(int((delay+o.Tick-1)/o.Tick), len(o.Need)-1)
}

func (o *CapacityNeed) describe() string {
	b := &o.Basis
	switch {
	case b.Rule != "":
		return b.Rule + ": the load is " + b.Now.String()
	case o.Surge:
		return "reactive: the load is " + b.Now.String() + " against a forecast of " + b.Forecast.String()
	}
	return "proactive: the load is " + b.Now.String() + " and may reach " + b.Peak.String()
}

// String gives three significant digits, or the whole number.
func (l Load) String() string {
	if l >= 100 || l < 0.001 {
		return strconv.FormatFloat(float64(l), 'f', 0, 64)
	}
	return strconv.FormatFloat(float64(l), 'g', 3, 64)
}
