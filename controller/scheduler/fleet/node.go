package fleet

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Availability is whether a host can run tasks now, later or not at all.
type Availability int

const (
	Unavailable Availability = iota
	Ready
	// Starting is expected to be Ready at Offer.From.
	Starting
	// Stopping is expected to be Asleep at Offer.From.
	Stopping
	// Asleep can be woken now.
	Asleep
)

// Offer is what the orchestrator knows of a host beyond the replicated state.
type Offer struct {
	Availability Availability
	From         state.Time
	// Ineligible says why the host is Unavailable, or else why it takes only maintenance jobs.
	Ineligible string
	// Foreign is what load outside Hepor takes.
	Foreign protocol.Resources
	// Occupant is a workload of somebody else on the host, if there is any. It rules out exclusive jobs.
	Occupant protocol.Workload
	// Slack is the CPU that the host's tasks have reserved and are not expected to use, where that may be promised again.
	Slack protocol.CPU
	Heat  protocol.Heat
	// Deprioritised hosts may be broken, and get only work that no other host could take.
	Deprioritised bool
	// StaysOn hosts draw their idle watts whether they get work or not.
	StaysOn bool
	// Closes is when the host's next maintenance begins, or zero.
	Closes state.Time
}

// MinWait is how much longer a host that should be ready by now is expected to take, at least.
const MinWait = 10 * time.Millisecond

// Node is a host as the scheduler sees it. Only this package writes its fields.
type Node struct {
	Host  *state.Host
	Offer Offer
	// ID numbers the nodes in the order in which they were added, and Model their kinds of hardware.
	ID, Model int
	// KeptPerGPU is the CPU that is kept free for each unused GPU.
	KeptPerGPU protocol.CPU

	// From is when the host can start a task. Like Occupancy and Free, it is as of the last Fleet.Refresh.
	From      state.Time
	Occupancy []Occupancy
	// Claims are those of the latest round.
	Claims []Claim

	free protocol.Resources
	// occupancyStale is set when Occupancy must be listed again from the host's attempts.
	occupancyStale bool
	// claimed is set while the node is in Fleet.claimed.
	claimed    bool
	neededFrom state.Time
	// These are the last rounds that refreshed the node, asked for its boot, and gave a job ports on it.
	refreshedIn, wokenIn, portsGivenIn uint64
	clock                              *Clock

	// open and capacity are what the node adds to the fleet's totals.
	open, capacity protocol.CPU
	shape          shape
	changeLink
	// tentative is the host's calendar with the changes that are not committed yet, if hasTentative is set.
	tentative    state.Calendar
	hasTentative bool
}

// NeededFrom returns the earliest time at which a waiting job counts on the host, or state.Never.
func (n *Node) NeededFrom() state.Time { return n.neededFrom }

// Ineligible says why the host takes no ordinary work, or returns "".
func (n *Node) Ineligible() string { return n.Offer.Ineligible }

// StaysOn reports whether the host would stay on even without work.
func (n *Node) StaysOn() bool { return n.Offer.StaysOn }

// Availability returns that of the host's offer.
func (n *Node) Availability() Availability { return n.Offer.Availability }

// Free returns what the host has free in the round under way.
func (n *Node) Free() protocol.Resources { return n.free }

// OpenCPU returns the CPU that no task holds according to the state. It needs no Refresh.
func (n *Node) OpenCPU() protocol.CPU { return n.open }

// Wakeable reports whether the host is asleep and would take work if woken.
func (n *Node) Wakeable() bool { return n.Offer.Availability == Asleep && n.Offer.Ineligible == "" }

// Claimed reports whether a waiting job counts on the host.
func (n *Node) Claimed() bool { return n.claimed }

// Woken reports whether the latest round has asked for the host's boot.
func (n *Node) Woken() bool { return n.wokenIn == n.clock.Round }

// MarkWoken records that the round under way asks for the host's boot.
func (n *Node) MarkWoken() { n.wokenIn = n.clock.Round }

// PortsGiven reports whether the latest round has given a job ports on the host, which the state may not show yet.
func (n *Node) PortsGiven() bool { return n.portsGivenIn == n.clock.Round }

// MarkPortsGiven records that the round under way gives a job ports on the host.
func (n *Node) MarkPortsGiven() { n.portsGivenIn = n.clock.Round }

// BootTime returns how long the host takes to boot.
func (n *Node) BootTime() time.Duration { return n.Host.Model().Boot.Time.Std() }

// ReadyIn returns how long it would take until the host could start a task.
func (n *Node) ReadyIn(now state.Time) time.Duration {
	wait, boot := max(n.Offer.From.Sub(now), MinWait), n.BootTime()
	switch n.Offer.Availability {
	case Starting:
		return wait
	case Stopping:
		return wait + boot
	case Asleep:
		return boot
	default:
		return 0
	}
}

// ByEfficiency orders hosts by the energy of a unit of work at full load, least first, then as they were added.
func ByEfficiency(a, b *Node) int {
	return cmp.Or(cmp.Compare(a.Host.WattsPerWork(), b.Host.WattsPerWork()), cmp.Compare(a.ID, b.ID))
}

// PerNode holds a value for each node of a fleet, so that other packages can keep their own data about hosts.
type PerNode[T any] []T

// Of returns a node's value, which is zero at first. The pointer is valid until Of meets a newer node.
func (p *PerNode[T]) Of(n *Node) *T {
	if n.ID >= len(*p) {
		*p = append(*p, make([]T, n.ID+1-len(*p))...)
	}
	return &(*p)[n.ID]
}
