// Package activity measures attempts' use of disks and the network, and their hardware performance counters. It only
// reads, and leaves at zero what a host cannot measure.
package activity

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// Watch follows the attempts of a host from one sample to the next. It is not safe for concurrent use. The zero
// value is ready, and opens nothing until an attempt is sampled.
type Watch struct {
	// Tests set proc and events.
	proc   procfs.FS
	events events
	// noCounters is set once the kernel has said that it has no counters to give.
	noCounters bool
	attempts   map[protocol.AttemptID]*watched
}

type watched struct {
	counted protocol.Activity
	// counters are open from one sample to the next.
	counters []counter
}

// Sample fills in each attempt's activity. ancestors[i] is the root of the process tree of attempts[i]. An attempt that
// is not listed is forgotten.
func (w *Watch) Sample(attempts []protocol.AttemptStats, ancestors []int) {
	before := w.attempts
	w.attempts, w.proc, w.events = nil, cmp.Or(w.proc, procfs.Real), cmp.Or(w.events, hardware)
	if len(attempts) > 0 {
		families := map[int][]int{}
		ancestorOf := w.proc.Scan().Families(ancestors...)
		for _, pid := range slices.Sorted(maps.Keys(ancestorOf)) {
			families[ancestorOf[pid]] = append(families[ancestorOf[pid]], pid)
		}
		w.attempts = make(map[protocol.AttemptID]*watched, len(attempts))
		for i := range attempts {
			w.sample(&attempts[i], before[attempts[i].ID], families[ancestors[i]], maxThreads/len(attempts))
		}
	}
	for _, ended := range before { // for attempts that still run, this has nothing left to collect
		ended.collect()
	}
}

func (w *Watch) sample(stats *protocol.AttemptStats, before *watched, family []int, threads int) {
	now := &watched{}
	w.attempts[stats.ID] = now
	if before != nil {
		before.collect()
		now.counted = before.counted
	}
	for _, pid := range family { // the kernel adds a dead process's counters to those of its parent
		read, written := w.proc.DiskUse(pid)
		stats.DiskRead, stats.DiskWritten = stats.DiskRead+read, stats.DiskWritten+written
	}
	if len(family) > 0 {
		now.counted.Network = max(now.counted.Network, w.proc.OwnNetworkUse(family[0]))
	}
	now.counted.Disk = max(now.counted.Disk, stats.DiskRead+stats.DiskWritten)
	stats.Activity = now.counted
	if !w.noCounters {
		w.count(now, family, min(max(threads, 1), threadsPerAttempt))
	}
}
