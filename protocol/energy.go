package protocol

import (
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
)

// Watts is electrical power.
type Watts float64

// Joules is energy.
type Joules float64

// Milliwatts is power for replicated arithmetic, which must not use floating point.
type Milliwatts int64

// Millijoules is energy for replicated arithmetic and for counters.
type Millijoules int64

// Over returns the energy of drawing w for d.
func (w Watts) Over(d time.Duration) Joules { return Joules(float64(w) * d.Seconds()) }

// Milli rounds w to milliwatts.
func (w Watts) Milli() Milliwatts {
	return saturate.FromFloat[Milliwatts](math.Round(float64(w) * 1000))
}

func (w Watts) String() string {
	if w < 10 {
		return fmt.Sprintf("%.1f W", float64(w))
	}
	return fmt.Sprintf("%.0f W", float64(w))
}

// Over returns the energy of drawing m for d, rounded down, in integer arithmetic.
func (m Milliwatts) Over(d time.Duration) Millijoules {
	return saturate.MulDiv(Millijoules(m), int64(d), int64(time.Second))
}

// Milli rounds j to millijoules.
func (j Joules) Milli() Millijoules {
	return saturate.FromFloat[Millijoules](math.Round(float64(j) * 1000))
}

// KWh returns j in kilowatt hours.
func (j Joules) KWh() float64 { return float64(j) / 3.6e6 }

// ShownInKWh reports whether String writes j in kilowatt hours, as it does from 0.1 kWh on.
func (j Joules) ShownInKWh() bool { return !(math.Abs(float64(j)) < 3.6e5) }

func (j Joules) String() string {
	switch size := math.Abs(float64(j)); {
	case size < 10:
		return fmt.Sprintf("%.2f J", float64(j))
	case size < 1e3:
		return fmt.Sprintf("%.0f J", float64(j))
	case !j.ShownInKWh():
		return fmt.Sprintf("%.1f kJ", float64(j)/1e3)
	default:
		return fmt.Sprintf("%.2f kWh", j.KWh())
	}
}

// Joules converts m to joules.
func (m Millijoules) Joules() Joules { return Joules(m) / 1000 }

// Celsius is a temperature.
type Celsius float64

// Curve is a host's power at evenly spaced loads, from idle to full. It has at least two points.
type Curve []Watts

// At returns the power at a load between 0 and 1, on straight lines between the points.
func (c Curve) At(load float64) Watts {
	if math.IsNaN(load) {
		load = 0
	}
	position := min(max(load, 0), 1) * float64(len(c)-1)
	low := min(int(position), len(c)-2)
	return c[low] + (c[low+1]-c[low])*Watts(position-float64(low))
}

// Idle returns the power with no load.
func (c Curve) Idle() Watts { return c[0] }

// Peak returns the power at full load.
func (c Curve) Peak() Watts { return c[len(c)-1] }

const (
	maxCurvePoints       = 101
	maxWatts       Watts = 100_000
)

// Validate reports why c cannot be a host's curve.
func (c Curve) Validate() error {
	if len(c) < 2 || len(c) > maxCurvePoints {
		return fmt.Errorf("a curve needs 2 to %d values from idle to full load, such as [60, 200], not %d",
			maxCurvePoints, len(c))
	}
	for _, w := range c {
		if err := w.Validate(); err != nil {
			return err
		}
	}
	if c.Peak() < c.Idle() {
		return fmt.Errorf("the curve falls from %v at idle to %v at full load; list idle first", c.Idle(), c.Peak())
	}
	return nil
}

// Validate reports why w cannot be what one host draws.
func (w Watts) Validate() error {
	if w >= 0 && w <= maxWatts {
		return nil
	}
	return fmt.Errorf("%g is not between 0 and %g watts", float64(w), float64(maxWatts))
}

// WattsSource says where a host's watts come from.
type WattsSource string

// The sources of watts, best first.
const (
	// FromBMC is a reading of the whole machine by its BMC.
	FromBMC WattsSource = "bmc"
	// FromHwmon is a reading of the whole machine by a meter that the kernel exposes.
	FromHwmon WattsSource = "hwmon"
	// FromRAPL is the processors' and memory's measured draw plus an estimate of the rest of the machine.
	FromRAPL WattsSource = "rapl"
	// FromModel is an estimate from the host's curve and load.
	FromModel WattsSource = "estimated"
	// FromNowhere goes with watts that are unknown.
	FromNowhere WattsSource = "unknown"
)

// Measured reports whether s meters the whole machine.
func (s WattsSource) Measured() bool { return s == FromBMC || s == FromHwmon }

// Energy is an amount of energy, with the part of it that no meter saw.
type Energy struct {
	Total     Millijoules `json:"total_mj"`
	Estimated Millijoules `json:"estimated_mj,omitempty"`
}

// Plus returns the sum of e and other.
func (e Energy) Plus(other Energy) Energy {
	return Energy{Total: saturate.Add(e.Total, other.Total), Estimated: saturate.Add(e.Estimated, other.Estimated)}
}

// Since returns what the counter e has gained over an earlier reading of it. It is never negative.
func (e Energy) Since(earlier Energy) Energy {
	total := max(saturate.Sub(e.Total, earlier.Total), 0)
	return Energy{Total: total, Estimated: min(max(saturate.Sub(e.Estimated, earlier.Estimated), 0), total)}
}

// EnergySource says whether energy was metered.
type EnergySource string

// The sources of energy.
const (
	Measured  EnergySource = "measured"
	Estimated EnergySource = "estimated"
)

// Source is Measured when a meter saw at least 95% of e.
func (e Energy) Source() EnergySource {
	if e.Total > 0 && e.Estimated <= e.Total/20 {
		return Measured
	}
	return Estimated
}
