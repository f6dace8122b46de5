package process

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

// attempt implements platform.Attempt.
type attempt struct {
	platform *Platform
	dir      string
	places   shim.Places
	events   *os.File
	status   atomic.Pointer[platform.Status]
	changed  chan struct{}
}

func (p *Platform) newAttempt(dir string, places shim.Places, events *os.File) *attempt {
	return &attempt{platform: p, dir: dir, places: places, events: events, changed: make(chan struct{}, 1)}
}

func (a *attempt) Changed() <-chan struct{}             { return a.changed }
func (a *attempt) Status() platform.Status              { return *a.status.Load() }
func (a *attempt) Output(stream protocol.Stream) string { return filepath.Join(a.dir, string(stream)) }
func (a *attempt) Command(order platform.Order)         { command(a.dir, order) }
func (a *attempt) Group() cgroup.Group                  { return a.places.Group }
func (a *attempt) Detach()                              { _ = a.events.Close() }

// watch follows the shim's events until it dies or the attempt is detached.
func (a *attempt) watch() {
	buffer := make([]byte, 512)
	for {
		n, err := a.events.Read(buffer)
		if errors.Is(err, fs.ErrClosed) {
			return
		}
		if err != nil || n == len(buffer) || bytes.IndexByte(buffer[:n], shim.NewStatus) >= 0 {
			if status, err := shim.ReadStatus(a.dir); err == nil {
				a.status.Store(&status)
			}
		}
		if err != nil && a.Status().Result == nil {
			a.recordShimDeath()
		}
		select {
		case a.changed <- struct{}{}:
		default:
		}
		if err != nil {
			return
		}
	}
}

// recordShimDeath kills what is left of an attempt whose shim died without a result, and records a result for it.
func (a *attempt) recordShimDeath() {
	status := a.Status()
	status.Result = &protocol.Result{
		Outcome: protocol.Lost, Message: "its shim died, as when the host loses power",
		CPUTime: protocol.Duration(a.places.Group.CPUTime() + status.Outside.CPUTime + status.Outside.Group.CPUTime()),
	}
	if _, err := shim.ReadStatus(a.dir); errors.Is(err, fs.ErrNotExist) {
		status.Result.Outcome, status.Result.Message = protocol.HostFault, "its shim could not start"
	}
	if log, _ := os.ReadFile(filepath.Join(a.dir, logFile)); len(log) > 0 {
		line, _, _ := bytes.Cut(log, []byte("\n"))
		status.Result.Message += fmt.Sprintf(": %.200s", line)
	}
	cgroup.KillBackoff.Until(context.Background(), func() bool {
		return !killOrphans(a.places) && !status.Outside.Group.Kill()
	})
	_ = a.places.Container.Remove() // It is tried again, and logged, when the attempt is forgotten.
	status.Ancestor, status.Ended = 0, procfs.Uptime()
	a.status.Store(&status)
}

// killOrphans kills the processes of an attempt that has no shim, and reports whether there were any. Without a cgroup
// it knows them by their environment, which unlike a process ID is never reused.
func killOrphans(places shim.Places) (found bool) {
	if !places.Group.None() || places.Mark == "" {
		return places.Group.Kill()
	}
	table := procfs.Real.Scan()
	var marked []int
	for _, process := range table {
		if slices.Contains(procfs.Real.Environment(process.PID), shim.MarkVariable+"="+places.Mark) {
			marked = append(marked, process.PID)
		}
	}
	for pid := range table.Families(marked...) {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have ended.
	}
	return len(marked) > 0
}

// command passes an order to the shim in dir, and reports whether that is alive.
func command(dir string, order platform.Order) (alive bool) {
	fd, err := unix.Open(filepath.Join(dir, shim.OrdersPipe), unix.O_WRONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, unix.ENXIO) && !errors.Is(err, unix.ENOENT)
	}
	defer unix.Close(fd)
	if text, err := json.Marshal(order); err == nil {
		_, _ = unix.Write(fd, text) // A shim that does not read is ending anyway.
	}
	return true
}

func (a *attempt) CPUTime() time.Duration {
	status := a.Status()
	if status.Result != nil {
		return status.Result.CPUTime.Std()
	}
	outside := status.Outside.CPUTime + status.Outside.Group.CPUTime()
	if a.places.Group.None() {
		cpu, _ := a.addUp()
		return cpu + outside
	}
	return a.places.Group.CPUTime() + outside
}

func (a *attempt) Memory() protocol.Bytes {
	if outside := a.Status().Outside.Group; !outside.None() {
		return outside.MemoryUsed()
	}
	if a.places.Group.None() {
		_, memory := a.addUp()
		return memory
	}
	return a.places.Group.MemoryUsed()
}

// addUp sums the use of the shim's descendants, living and dead.
func (a *attempt) addUp() (cpu time.Duration, memory protocol.Bytes) {
	table, ancestor := a.platform.recentTable(), a.Status().Ancestor
	family := table.Families(ancestor)
	for _, process := range table {
		if process.PID == ancestor {
			cpu += process.ChildCPU
		} else if _, member := family[process.PID]; member {
			cpu, memory = cpu+process.CPU+process.ChildCPU, memory+process.Resident
		}
	}
	return cpu, memory
}

func (p *Platform) recentTable() procfs.Table {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.scanned) > 250*time.Millisecond {
		p.table, p.scanned = procfs.Real.Scan(), time.Now()
	}
	return p.table
}
