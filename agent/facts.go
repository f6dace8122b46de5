package agent

import (
	"net/netip"

	"github.com/heporcloud/hepor/agent/internal/device"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

// factFinder gathers the facts that the host reports about itself.
type factFinder struct {
	host      host.Host
	inventory *device.Inventory
	// limits says how tasks are confined.
	limits string
	// available is the result of the latest detection.
	available availablePlatforms
}

// find takes the host's own address on the route to the controllers, or the zero Addr if that is not known yet.
func (f *factFinder) find(local netip.Addr) protocol.HostFacts {
	facts := f.host.Facts(local)
	f.inventory.Describe(&facts)
	facts.Limits, facts.Version = f.limits, version.String()
	return f.available.addTo(facts)
}
