// Package meter finds out how much energy a host draws, from the best source that it has. It only reads.
package meter

import (
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// Span is a period of time. Each begins where the last one ended.
type Span struct {
	End, Length time.Duration
	// Load is the busy share of all cores, from 0 to 1.
	Load float64
	// Curve is nil until the leader has sent one.
	Curve protocol.Curve
}

type reading struct {
	watts protocol.Watts
	until time.Duration
}

// Meter is not safe for concurrent use. The zero value has no RAPL.
type Meter struct {
	bmc, hwmon reading
	rapl       rapl
}

// New finds the RAPL counters in a sysfs. Make a new Meter after a suspension, across which they mean nothing.
func New(sys string) *Meter { return &Meter{rapl: findRAPL(sys)} }

// Note takes a reading of the whole machine by its BMC or by hwmon, which counts until the given time.
func (m *Meter) Note(source protocol.WattsSource, watts protocol.Watts, until time.Duration) {
	// A running machine draws something: a meter that says 0 does not know.
	if watts == 0 || watts.Validate() != nil {
		return
	}
	if source == protocol.FromBMC {
		m.bmc = reading{watts, until}
	} else {
		m.hwmon = reading{watts, until}
	}
}

// Energy returns what the whole machine drew in a span.
func (m *Meter) Energy(span Span) (protocol.Joules, protocol.WattsSource) {
	chips, counted := m.rapl.advance(span)
	switch {
	case span.End <= m.bmc.until:
		return m.bmc.watts.Over(span.Length), protocol.FromBMC
	case span.End <= m.hwmon.until:
		return m.hwmon.watts.Over(span.Length), protocol.FromHwmon
	case counted && m.rapl.calibrated:
		return chips + m.rapl.rest.Over(span.Length), protocol.FromRAPL
	case span.Curve != nil:
		return span.Curve.At(span.Load).Over(span.Length), protocol.FromModel
	default:
		return 0, protocol.FromNowhere
	}
}

// Hwmon reads the ACPI power meter, or returns 0. It may take a while, since firmware often asks the BMC. Other hwmon
// power sensors see a part of the machine, such as a graphics card, and are left out.
func Hwmon(sys string) protocol.Watts {
	for _, chip := range sysfs.Find(sys, "class/hwmon/*") {
		for _, dir := range []string{chip, filepath.Join(chip, "device")} {
			if microwatts, ok := sysfs.Number(dir, "power1_average"); ok && sysfs.Text(dir, "name") == "power_meter" {
				return protocol.Watts(microwatts) / 1e6
			}
		}
	}
	return 0
}
