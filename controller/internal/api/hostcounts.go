package api

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// hostsPerRead keeps a scan of a large fleet from blocking the engine for more than a few milliseconds at a time.
const hostsPerRead = 1000

// eachHost calls visit with each host, in several calls of Read. It skips hosts that are added meanwhile, or removed
// before they are reached.
func eachHost(ctx context.Context, from core.Replica, visit func(*state.Host, core.View)) error {
	var left []*state.Host
	for first := true; first || len(left) > 0; first = false {
		err := from.Read(ctx, func(view core.View) {
			if first {
				left = slices.Clone(view.State().Hosts)
			}
			count := min(len(left), hostsPerRead)
			for _, host := range left[:count] {
				if view.State().Host(host.Name) == host {
					visit(host, view)
				}
			}
			left = left[count:]
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// hostCounter computes the part of the status that needs a scan of every host, and caches it for large fleets.
type hostCounter struct {
	// counting is held for the whole of a count.
	counting sync.Mutex
	// last is kept only for a fleet that takes several reads.
	last atomic.Pointer[hostCounts]
}

// hostCounts is a cached result, which is never changed. It is fresh for maxAge, and is served for as long again while
// the next is computed in the background.
type hostCounts struct {
	protocol.Status
	made   time.Time
	maxAge time.Duration
}

// maxAgePerHost makes counting cost the same share of a core at any size.
const maxAgePerHost = 200 * time.Microsecond

func (c *hostCounter) counts(ctx context.Context, from core.Replica) (protocol.Status, error) {
	if last := c.last.Load(); last != nil && time.Since(last.made) < 2*last.maxAge {
		if time.Since(last.made) >= last.maxAge && c.counting.TryLock() {
			go func() {
				defer c.counting.Unlock()
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), last.maxAge)
				defer cancel()
				_, _ = c.count(ctx, from) // A caller soon meets the same error.
			}()
		}
		return last.Status, nil
	}
	c.counting.Lock()
	defer c.counting.Unlock()
	if last := c.last.Load(); last != nil && time.Since(last.made) < last.maxAge {
		return last.Status, nil
	}
	return c.count(ctx, from)
}

func (c *hostCounter) count(ctx context.Context, from core.Replica) (protocol.Status, error) {
	status := protocol.Status{Hosts: map[protocol.Power]int{}, Faulty: []protocol.HostName{}}
	var energy state.HostEnergy
	hosts := 0
	err := eachHost(ctx, from, func(host *state.Host, view core.View) {
		hosts++
		countHost(&status, host, view)
		energy = accounting.SumEnergy(energy, accounting.HostEnergy(host, view.Now()))
	})
	status.Energy = accounting.EnergyUse(energy)
	if err == nil && hosts > hostsPerRead {
		c.last.Store(&hostCounts{status, time.Now(), time.Duration(hosts) * maxAgePerHost})
	}
	return status, err
}

func countHost(counts *protocol.Status, host *state.Host, view core.View) {
	power := view.Engine().HostStatus(host.Name).Power
	counts.Hosts[power]++
	if host.Facts.Emulated {
		counts.Emulated++
	}
	if host.Fault != "" {
		counts.Faulty = append(counts.Faulty, host.Name)
	}
	if drawn, _, _ := accounting.Draw(host, power, view); drawn != nil {
		counts.Watts += *drawn
	} else {
		counts.UnknownWatts++
	}
}
