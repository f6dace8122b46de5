package presence

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const (
	cpuStep    = protocol.Core / 2
	memoryStep = 512 * protocol.MiB
	// smoothing is the time constant of the average, long enough to pass over a brief cron job.
	smoothing = 30 * time.Second
)

// foreignLoad follows the CPU time of all strangers, and the memory of those that belong to people: a host's capacity
// is no smaller for the memory of its own system.
type foreignLoad struct {
	cores protocol.CPU
	last  time.Duration
	used  map[int]time.Duration
	// average is in millicores.
	average float64
	rounded protocol.Resources
	// heaviest used the most CPU in the last interval in which strangers used a fair amount.
	heaviest stranger
}

func (f *foreignLoad) update(now time.Duration, strangers []stranger) {
	elapsed := now - f.last
	if f.used != nil && elapsed < time.Second {
		return // CPU time comes in ticks, too coarse for less.
	}
	used := make(map[int]time.Duration, len(strangers))
	var total, most time.Duration
	var heaviest stranger
	var memory protocol.Bytes
	for _, p := range strangers {
		used[p.PID] = p.CPU
		// Short processes, as of a build, show only in their parents. Those of root are left out: init waits for shims.
		if p.ofPerson() {
			used[p.PID] += p.ChildCPU
			memory += p.Resident
		}
		gain := max(used[p.PID]-f.used[p.PID], 0)
		if total += gain; gain > most {
			most, heaviest = gain, p
		}
	}
	if f.used != nil {
		rate := min(total.Seconds()/elapsed.Seconds()*float64(protocol.Core), float64(f.cores))
		f.average += (rate - f.average) * (1 - math.Exp(-elapsed.Seconds()/smoothing.Seconds()))
		if rate >= float64(cpuStep)/2 {
			f.heaviest = heaviest
		}
	}
	f.last, f.used = now, used
	f.rounded.CPU = settle(f.rounded.CPU, protocol.CPU(f.average), cpuStep)
	f.rounded.Memory = settle(f.rounded.Memory, memory, memoryStep)
}

// settle rounds value to a step, but stays at old until value is well on its way to another.
func settle[T ~int64](old, value, step T) T {
	if max(value-old, old-value) < step*3/4 {
		return old
	}
	return (value + step/2) / step * step
}
