package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/internal/engine/state"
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
	mutex sync.Mutex
	// counts, which never changes once made, serves until stale. A fleet that takes one read is counted each time.
	counts protocol.Status
	stale  time.Time
}

// censusLifePerHost makes counting cost the same share of a core at any size.
const censusLifePerHost = 200 * time.Microsecond

func (c *hostCensus) take(ctx context.Context, from core.Core) (protocol.Status, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if time.Now().Before(c.stale) {
		return c.counts, nil
	}
	counts := protocol.Status{Hosts: map[protocol.Power]int{}, Faulty: []protocol.HostName{}}
	var energy state.HostEnergy
	hosts := 0
	err := eachHost(ctx, from, func(host *state.Host, view core.View) {
		hosts++
		countHost(&counts, host, view)
		energy = addAccounts(energy, accountOf(host, view.Now()))
	})
	if counts.Energy = energyUse(energy); err == nil && hosts > hostsPerRead {
		c.counts, c.stale = counts, time.Now().Add(time.Duration(hosts)*censusLifePerHost)
	}
	return counts, err
}

func countHost(counts *protocol.Status, host *state.Host, view core.View) {
	power := view.Engine().Outlook(host.Name).Power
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
