package api

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// hostsPerRead keeps a look at a large fleet from holding up the engine for more than a few milliseconds at a time.
const hostsPerRead = 1000

// eachHost calls visit, as Core.Read would, with each host that exists from its beginning until that host's turn.
func eachHost(ctx context.Context, from core.Core, visit func(*state.Host, core.View)) error {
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

// hostCensus is the part of the status that takes a look at every host.
type hostCensus struct {
	// counting is held for the whole of a count.
	counting sync.Mutex
	// last is kept only for a fleet that takes several reads.
	last atomic.Pointer[hostCounts]
}

// hostCounts never change once made. They serve for two lives, in the second of which the next are made.
type hostCounts struct {
	protocol.Status
	made time.Time
	life time.Duration
}

// censusLifePerHost makes counting cost the same share of a core at any size.
const censusLifePerHost = 200 * time.Microsecond

func (c *hostCensus) take(ctx context.Context, from core.Core) (protocol.Status, error) {
	if last := c.last.Load(); last != nil && time.Since(last.made) < 2*last.life {
		if time.Since(last.made) >= last.life && c.counting.TryLock() {
			go func() {
				defer c.counting.Unlock()
				ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), last.life)
				defer cancel()
				_, _ = c.count(ctx, from) // A caller soon meets the same error.
			}()
		}
		return last.Status, nil
	}
	c.counting.Lock()
	defer c.counting.Unlock()
	if last := c.last.Load(); last != nil && time.Since(last.made) < last.life {
		return last.Status, nil
	}
	return c.count(ctx, from)
}

func (c *hostCensus) count(ctx context.Context, from core.Core) (protocol.Status, error) {
	counts := protocol.Status{Hosts: map[protocol.Power]int{}, Faulty: []protocol.HostName{}}
	var energy state.HostEnergy
	hosts := 0
	err := eachHost(ctx, from, func(host *state.Host, view core.View) {
		hosts++
		countHost(&counts, host, view)
		energy = addAccounts(energy, accountOf(host, view.Now()))
	})
	if counts.Energy = energyUse(energy); err == nil && hosts > hostsPerRead {
		c.last.Store(&hostCounts{counts, time.Now(), time.Duration(hosts) * censusLifePerHost})
	}
	return counts, err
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
	if drawn, _, _ := watts(host, power, view); drawn != nil {
		counts.Watts += *drawn
	} else {
		counts.UnknownWatts++
	}
}
