package presence

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

const (
	cpuStep    = protocol.Core / 2
	memoryStep = 512 * protocol.MiB
	// smoothing is the time constant of the average, long enough to pass over a brief cron job.
	smoothing = 30 * time.Second
)

// foreignLoad follows the CPU time of all foreign processes, and the memory of those that belong to people: a host's
// capacity is no smaller for the memory of its own system.
type foreignLoad struct {
	cores protocol.CPU
	last  time.Duration
	// table holds the foreign processes at that time, and used the CPU time of each.
	table procfs.Table
	used  map[int]time.Duration
	// average is in millicores.
	average float64
	rounded protocol.Resources
	// heaviest used the most CPU in the last interval in which foreign processes used a fair amount.
	heaviest foreignProcess
}

func (f *foreignLoad) update(now time.Duration, foreign []foreignProcess) {
	elapsed := now - f.last
	if f.used != nil && elapsed < time.Second {
		return // CPU time comes in ticks, too coarse for less.
	}
	table, used := make(procfs.Table, len(foreign)), make(map[int]time.Duration, len(foreign))
	var memory protocol.Bytes
	for i, p := range foreign {
		table[i], used[p.PID] = p.Process, p.CPU
		// Short processes, as of a build, show only in their parents. Those of root are left out: init waits for shims.
		if p.ofPerson() {
			used[p.PID] += p.ChildCPU
			memory += p.Resident
		}
	}
	var total, most time.Duration
	var heaviest foreignProcess
	counted := f.inheritedCPU(used)
	for _, p := range foreign {
		gain := used[p.PID] - f.used[p.PID]
		if p.ofPerson() {
			gain -= counted[p.PID]
		}
		total += max(gain, 0)
		if gain > most {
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
	f.last, f.table, f.used = now, table, used
	f.rounded.CPU = roundWithHysteresis(f.rounded.CPU, protocol.CPU(f.average), cpuStep)
	f.rounded.Memory = roundWithHysteresis(f.rounded.Memory, memory, memoryStep)
}

// inheritedCPU returns, for each live process, the CPU time already counted for its descendants that have just ended.
// The kernel adds a child's whole CPU time to its parent's counter when it ends, so that must be subtracted.
func (f *foreignLoad) inheritedCPU(alive map[int]time.Duration) map[int]time.Duration {
	if !slices.ContainsFunc(f.table, func(p procfs.Process) bool { _, lives := alive[p.PID]; return !lives }) {
		return nil
	}
	inheritedCPU := map[int]time.Duration{}
	for pid, ancestor := range f.table.Families(slices.Collect(maps.Keys(alive))...) {
		if pid != ancestor {
			inheritedCPU[ancestor] += f.used[pid]
		}
	}
	return inheritedCPU
}

// roundWithHysteresis rounds value to a multiple of step, but keeps old until value is three quarters of a step away.
func roundWithHysteresis[T ~int64](old, value, step T) T {
	if max(value-old, old-value) < step*3/4 {
		return old
	}
	return (value + step/2) / step * step
}
