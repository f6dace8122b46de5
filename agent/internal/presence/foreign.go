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

// foreignLoad follows the CPU time of all strangers, and the memory of those that belong to people: a host's capacity
// is no smaller for the memory of its own system.
type foreignLoad struct {
	cores protocol.CPU
	last  time.Duration
	// table holds the strangers at that time, and used the CPU time of each.
	table procfs.Table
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
	table, used := make(procfs.Table, len(strangers)), make(map[int]time.Duration, len(strangers))
	var memory protocol.Bytes
	for i, p := range strangers {
		table[i], used[p.PID] = p.Process, p.CPU
		// Short processes, as of a build, show only in their parents. Those of root are left out: init waits for shims.
		if p.ofPerson() {
			used[p.PID] += p.ChildCPU
			memory += p.Resident
		}
	}
	var total, most time.Duration
	var heaviest stranger
	counted := f.bequests(used)
	for _, p := range strangers {
		gain := used[p.PID] - f.used[p.PID]
		if p.ofPerson() {
			gain -= counted[p.PID]
		}
		if total += max(gain, 0); gain > most {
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
	f.rounded.CPU = settle(f.rounded.CPU, protocol.CPU(f.average), cpuStep)
	f.rounded.Memory = settle(f.rounded.Memory, memory, memoryStep)
}

// bequests returns, for each stranger that is alive, what has been counted for those of its descendants that have just
// ended. The kernel adds a child's whole life to its parent's counter at once.
func (f *foreignLoad) bequests(alive map[int]time.Duration) map[int]time.Duration {
	if !slices.ContainsFunc(f.table, func(p procfs.Process) bool { _, lives := alive[p.PID]; return !lives }) {
		return nil
	}
	bequests := map[int]time.Duration{}
	for pid, heir := range f.table.Families(slices.Collect(maps.Keys(alive))...) {
		if pid != heir {
			bequests[heir] += f.used[pid]
		}
	}
	return bequests
}

// settle rounds value to a step, but stays at old until value is well on its way to another.
func settle[T ~int64](old, value, step T) T {
	if max(value-old, old-value) < step*3/4 {
		return old
	}
	return (value + step/2) / step * step
}
