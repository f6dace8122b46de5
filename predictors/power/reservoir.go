package power

import (
	"math"
	"slices"
)

// Reservoir keeps a host's latest 32 readings around each tenth of the load, so that weeks of idling do not push out
// the few readings at full load. The zero value is empty and ready for use.
type Reservoir struct {
	strata [Points][]Reading
}

// Add keeps a reading, unless no running host could have given it.
func (r *Reservoir) Add(reading Reading) {
	if !reading.usable() {
		return
	}
	stratum := &r.strata[int(math.Round(min(reading.Load, 1)*(Points-1)))]
	if len(*stratum) == readingsPerLoad {
		*stratum = slices.Delete(*stratum, 0, 1)
	}
	*stratum = append(*stratum, reading)
}

// Readings returns a copy of what is kept, which another goroutine may fit. Adding them to an empty Reservoir
// restores this one.
func (r *Reservoir) Readings() []Reading { return slices.Concat(r.strata[:]...) }
