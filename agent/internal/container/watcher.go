package container

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/protocol"
)

// watcher records a container's resource use. Docker removes the cgroup before it reports the exit, so the watcher
// reads the cgroup as soon as the first process exits, and every second in case that is too late.
type watcher struct {
	// process becomes readable at the exit. It is nil where the kernel or the namespace has no handle to give.
	process *os.File
	group   cgroup.Group
	stop    chan struct{}

	mu   sync.Mutex
	used usage
}

type usage struct {
	cpu         time.Duration
	peak        protocol.Bytes
	outOfMemory bool
}

func watch(pid int, group cgroup.Group) *watcher {
	w := &watcher{group: group, stop: make(chan struct{})}
	if group.None() {
		return w
	}
	if fd, err := unix.PidfdOpen(pid, 0); err == nil {
		w.process = os.NewFile(uintptr(fd), "container")
	}
	go func() {
		for w.read(); !w.endsWithin(time.Second); w.read() {
			select {
			case <-w.stop:
				return
			default:
			}
		}
		w.read()
	}()
	return w
}

func (w *watcher) ended() bool { return w.endsWithin(0) }

func (w *watcher) endsWithin(wait time.Duration) bool {
	// The kernel passes over the -1 of a nil file.
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(w.process.Fd()), Events: unix.POLLIN}}, int(wait.Milliseconds()))
	return ready > 0
}

func (w *watcher) read() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.used = usage{
		cpu: max(w.used.cpu, w.group.CPUTime()), peak: max(w.used.peak, w.group.PeakMemory()),
		outOfMemory: w.used.outOfMemory || w.group.RanOutOfMemory(),
	}
}

// use stops the watcher and returns what it has recorded.
func (w *watcher) use() usage {
	close(w.stop)
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.used
}
