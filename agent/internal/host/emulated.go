package host

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/heporcloud/hepor/agent/internal/presence"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// Emulated is a host whose identity and size are given, and whose only load is its tasks and what Faults says.
type Emulated struct {
	ID       protocol.MachineID
	BootID   protocol.BootID
	Given    protocol.HostFacts
	Disk     string
	LoadFile string
	// Faults returns the injected conditions, and the message with which starts fail, if they do.
	Faults func() (protocol.Conditions, string)

	mu sync.Mutex
	// foreign is the injected load. Up to counted it has used foreignTime.
	foreign              protocol.Resources
	foreignTime, counted time.Duration
}

// Machine returns the given ID.
func (e *Emulated) Machine() protocol.MachineID { return e.ID }

// Boot returns the given ID.
func (e *Emulated) Boot() protocol.BootID { return e.BootID }

// Facts returns the given facts.
func (e *Emulated) Facts(netip.Addr) protocol.HostFacts { return e.Given }

// Busy adds the injected foreign load to the tasks'.
func (e *Emulated) Busy(tasks time.Duration) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	now := procfs.Uptime()
	if e.counted != 0 {
		e.foreignTime += time.Duration(float64(now-e.counted) * e.foreign.CPU.Cores())
	}
	e.counted = now
	return tasks + e.foreignTime
}

// StartFailure returns the injected failure.
func (e *Emulated) StartFailure() error {
	if _, message := e.Faults(); message != "" {
		return errors.New(message)
	}
	return nil
}

// Survey returns the injected conditions. As on a real host, foreign load is a blocker.
func (e *Emulated) Survey(presence.Request) protocol.Conditions {
	conditions, _ := e.Faults()
	if conditions.Foreign.CPU > 0 {
		conditions.Blockers = append(conditions.Blockers, protocol.Blocker{Cause: "load that Hepor did not start"})
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.foreign = conditions.Foreign
	return conditions
}

// Sample adds up the attempts, and leaves the load where the host's emulated BMC finds it.
func (e *Emulated) Sample(ctx context.Context, stats *protocol.Stats) protocol.Watts {
	e.mu.Lock()
	stats.MemoryUsed = e.foreign.Memory
	e.mu.Unlock()
	stats.LoadAverage, stats.DiskFree = stats.Load*e.Given.Capacity.CPU.Cores(), diskFree(ctx, e.Disk)
	for _, attempt := range stats.Attempts {
		stats.MemoryUsed += attempt.Memory
		stats.DiskRead += attempt.DiskRead
		stats.DiskWritten += attempt.DiskWritten
	}
	// The file is not synced, and the next heartbeat repairs a failed write.
	load := strconv.AppendFloat(nil, stats.Load, 'f', 4, 64)
	if e.LoadFile != "" && os.WriteFile(e.LoadFile+".new", load, 0o600) == nil {
		_ = os.Rename(e.LoadFile+".new", e.LoadFile)
	}
	return 0
}
