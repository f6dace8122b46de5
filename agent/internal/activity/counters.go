package activity

import (
	"encoding/binary"
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Only ratios are wanted, so it is enough to count a few threads of each attempt: those that run when it is sampled.
// That needs no cgroup, follows a task into its children, and takes three descriptors a thread.
const (
	threadsPerAttempt = 4
	maxThreads        = 128
)

// events names a kind of event, and the three of that kind that stand for instructions, cycles and cache misses.
type events struct {
	kind    uint32
	configs [3]uint64
}

var hardware = events{
	unix.PERF_TYPE_HARDWARE,
	[...]uint64{unix.PERF_COUNT_HW_INSTRUCTIONS, unix.PERF_COUNT_HW_CPU_CYCLES, unix.PERF_COUNT_HW_CACHE_MISSES},
}

// counter holds the descriptors of one thread's events. They form a perf group, so the kernel counts all or none at any
// time, and their ratios stay right when it multiplexes the hardware counters.
type counter []int

func (e *events) open(thread int) (c counter, err error) {
	leader := -1
	for _, config := range e.configs {
		// Leaving out the kernel is what lets an agent without root count its own user's tasks.
		attr := unix.PerfEventAttr{
			Type: e.kind, Config: config, Read_format: unix.PERF_FORMAT_GROUP,
			Bits: unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
		}
		attr.Size = uint32(unsafe.Sizeof(attr))
		fd, err := unix.PerfEventOpen(&attr, thread, -1, leader, unix.PERF_FLAG_FD_CLOEXEC)
		if err != nil {
			c.close()
			return nil, err
		}
		c = append(c, fd)
		leader = c[0]
	}
	return c, nil
}

func (c counter) close() {
	for _, fd := range c {
		_ = unix.Close(fd) // Nothing was written.
	}
}

// count opens counters on at most the given number of running threads of a process tree.
func (w *Watch) count(a *watched, family []int, threads int) {
	for _, thread := range w.proc.RunningThreads(family, threads) {
		c, err := w.events.open(thread)
		if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EOPNOTSUPP) {
			w.noCounters = true
			return
		}
		if err == nil { // else the thread has ended, or may not be watched
			a.counters = append(a.counters, c)
		}
	}
}

// collect adds up and closes the counters.
func (a *watched) collect() {
	for _, c := range a.counters {
		var group [4 * 8]byte // the number of events, then the count of each
		if n, _ := unix.Read(c[0], group[:]); n == len(group) {
			count := func(event int) int64 { return int64(binary.NativeEndian.Uint64(group[8+8*event:])) }
			a.counted.Instructions += count(0)
			a.counted.Cycles += count(1)
			a.counted.CacheMisses += count(2)
		}
		c.close()
	}
	a.counters = nil
}
