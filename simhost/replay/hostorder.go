package replay

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/heporcloud/hepor/simhost/fleet"
)

// HostOrder is the order in which hosts join the cluster, which is the order of first fit.
type HostOrder string

// The orders.
const (
	FleetOrder HostOrder = "fleet"
	// EfficientOrder and WastefulOrder go by the energy of a unit of work at full load.
	EfficientOrder HostOrder = "efficient"
	WastefulOrder  HostOrder = "wasteful"
	RandomOrder    HostOrder = "random"
)

func (order HostOrder) sort(hosts []fleet.Host, seed uint64) error {
	efficient := func(a, b fleet.Host) int {
		return cmp.Compare(wattsPerWork(&a.Facts, &a.Power), wattsPerWork(&b.Facts, &b.Power))
	}
	switch order {
	case "", FleetOrder:
	case EfficientOrder:
		slices.SortStableFunc(hosts, efficient)
	case WastefulOrder:
		slices.SortStableFunc(hosts, func(a, b fleet.Host) int { return efficient(b, a) })
	case RandomOrder:
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	default:
		return fmt.Errorf("there is no host order %q; choose from fleet, efficient, wasteful and random", order)
	}
	return nil
}
