package contracts

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Amdahl returns how many times as long a job takes on another number of cores, if this share of its work is serial.
func Amdahl(serial float64, from, to protocol.CPU) float64 {
	return (serial + (1-serial)/to.Cores()) / (serial + (1-serial)/from.Cores())
}

// Declared returns how long a job says that it takes at its size, at state.ReferenceMHz, or 0.
func Declared(spec *protocol.JobSpec) time.Duration {
	f := spec.Flexibility
	if f == nil || len(f.Durations) == 0 {
		return 0
	}
	size := spec.Width()
	if at := indexOf(f.Durations, size); at >= 0 {
		return f.Durations[at].Duration.Std()
	}
	if f.Serial == nil {
		return 0
	}
	nearest := slices.MinFunc(f.Durations, func(a, b protocol.SizedDuration) int {
		return int(max(a.Cores-size, size-a.Cores) - max(b.Cores-size, size-b.Cores))
	})
	return max(protocol.ScaleDuration(nearest.Duration.Std(), Amdahl(*f.Serial, nearest.Cores, size)), 1)
}

func indexOf(table []protocol.SizedDuration, size protocol.CPU) int {
	return slices.IndexFunc(table, func(sized protocol.SizedDuration) bool { return sized.Cores == size })
}

// Neighbours returns the next sizes down and up at which a job's duration is known, and where that comes from. duration
// is that at its own size, and learnt what earlier runs of its kind took.
func Neighbours(spec *protocol.JobSpec, duration time.Duration, learnt []protocol.SizedDuration,
) (sizes []protocol.SizedDuration, source string) {
	f, size, unit := spec.Flexibility, spec.Width(), protocol.Millicore
	if spec.Gang {
		unit = spec.Cores
	}
	sizes = around(f.Durations, size, unit)
	if len(sizes) > 0 {
		return sizes, "the job's durations"
	}
	if f.Serial != nil {
		if !spec.Gang {
			unit = protocol.Core
		}
		for _, other := range [...]protocol.CPU{(size/unit + 1) / 2 * unit, 2 * size} {
			if other > 0 && other != size {
				there := protocol.ScaleDuration(protocol.Duration(duration), Amdahl(*f.Serial, size, other))
				sizes = append(sizes, protocol.SizedDuration{Cores: other, Duration: there})
			}
		}
		return sizes, "Amdahl's law"
	}
	sizes = around(learnt, size, unit)
	if own := indexOf(learnt, size); own >= 0 { // this run may be longer or shorter than those, at every size
		for i := range sizes {
			sizes[i].Duration = protocol.ScaleDuration(sizes[i].Duration, float64(duration)/float64(learnt[own].Duration))
		}
	}
	return sizes, "earlier runs"
}

// around returns the entries of a rising table on either side of a size, among those that are multiples of a unit.
func around(table []protocol.SizedDuration, size, unit protocol.CPU) (sizes []protocol.SizedDuration) {
	for _, sized := range table {
		switch {
		case sized.Cores%unit != 0:
		case sized.Cores < size:
			sizes = append(sizes[:0], sized)
		case sized.Cores > size:
			return append(sizes, sized)
		}
	}
	return sizes
}
