// Package fleet is the scheduler's view of the hosts: what each has free now, and what it is expected to have free
// later, given its running tasks, the claims of waiting jobs and the bookings of contracts.
//
// It reads the state and never changes it. It holds no policy, and knows nothing of waiting jobs beyond their claims.
package fleet

import (
	"slices"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Clock is the time and the number of the latest scheduling round. The scheduler advances it.
type Clock struct {
	Now   state.Time
	Round uint64
}

// Fleet holds all nodes.
type Fleet struct {
	// Nodes are in the order in which they were added.
	Nodes []*Node
	// Capacity is the CPU of the hosts that are not Unavailable, asleep or not, and OpenCPU what no task holds of it.
	Capacity, OpenCPU protocol.CPU

	state  *state.State
	clock  *Clock
	hooks  Hooks
	byName map[protocol.HostName]*Node
	nextID int

	// claimed are the nodes with claims, and tentative those with uncommitted changes of their calendars.
	claimed, tentative []*Node
	changes            changeList
	shapeVersion       uint64
	anyGPUs            bool
	// earlier is a buffer of listOccupancy.
	earlier []Occupancy
}

// Hooks are what a Fleet needs of its owner.
type Hooks struct {
	// RunOf returns the record from which an attempt's end is predicted.
	RunOf func(*state.Attempt) *estimate.Run
	// Changed is told of each node whose room or offer may have changed.
	Changed func(*Node)
}

// New returns a fleet without hosts.
func New(s *state.State, clock *Clock, hooks Hooks) *Fleet {
	return &Fleet{state: s, clock: clock, hooks: hooks, byName: map[protocol.HostName]*Node{}}
}

// Node returns the node of a host, or nil.
func (f *Fleet) Node(name protocol.HostName) *Node { return f.byName[name] }

// Add adds a host, as Unavailable.
func (f *Fleet) Add(host *state.Host) *Node {
	n := &Node{Host: host, ID: f.nextID, neededFrom: state.Never, clock: f.clock}
	f.nextID++
	f.Nodes, f.byName[host.Name] = append(f.Nodes, n), n
	return n
}

// Remove takes a host out. Its node stays Unavailable, since the plans of jobs may still name it.
func (f *Fleet) Remove(n *Node) {
	n.Offer = Offer{}
	f.recount(n)
	f.changes.unlink(n)
	delete(f.byName, n.Host.Name)
	is := func(other *Node) bool { return other == n }
	f.Nodes, f.claimed = slices.DeleteFunc(f.Nodes, is), slices.DeleteFunc(f.claimed, is)
}

// HostChanged takes in a change of a host's state. It reports whether the host may differ from what the latest round
// assumed, which it does not if the change was only that round's own placements.
func (f *Fleet) HostChanged(n *Node, model int) (differs bool) {
	n.Model, n.occupancyStale, n.KeptPerGPU = model, true, f.state.KeptPerGPU(n.Host)
	f.anyGPUs = f.anyGPUs || n.KeptPerGPU > 0
	shapes := f.shapeVersion
	f.recount(n)
	return n.refreshedIn != f.clock.Round || f.shapeVersion != shapes || f.FreeNow(n) != n.free
}

// SetOffer replaces a host's offer.
func (f *Fleet) SetOffer(n *Node, offer Offer) {
	n.Offer = offer
	f.recount(n)
}

// recount brings the totals up to date with a host's state and offer.
func (f *Fleet) recount(n *Node) {
	var open, capacity protocol.CPU
	if n.Offer.Availability != Unavailable {
		open, capacity = max(f.FreeNow(n).CPU, 0), n.Host.Facts.Capacity.CPU
	}
	f.OpenCPU, f.Capacity = f.OpenCPU+open-n.open, f.Capacity+capacity-n.capacity
	n.open, n.capacity = open, capacity
	if n.updateShape() {
		f.shapeVersion++
	}
	f.noteChange(n)
}

func (f *Fleet) noteChange(n *Node) {
	f.changes.moveToFront(n, f.clock.Round)
	f.hooks.Changed(n)
}

// FreeNow returns what a host can be given according to the state and its offer, without the round's placements.
func (f *Fleet) FreeNow(n *Node) protocol.Resources {
	if n.Host.Exclusive() {
		return protocol.Resources{}.Minus(n.Offer.Foreign)
	}
	free := n.Host.Free().Minus(n.Offer.Foreign)
	free.CPU = min(free.CPU+n.Offer.Slack, f.state.Room(n.Host).CPU)
	return free
}

// Refresh brings a node's Free, From and Occupancy up to date, once in each round. It must come before any of them is
// read. A round refreshes only the nodes that it looks at, so its cost does not grow with the fleet.
func (f *Fleet) Refresh(n *Node) {
	if n.refreshedIn != f.clock.Round {
		n.refreshedIn = f.clock.Round
		f.refresh(n)
	}
}

// RefreshAll brings every node up to date between rounds.
func (f *Fleet) RefreshAll() {
	for _, n := range f.Nodes {
		if n.refreshedIn == f.clock.Round && len(n.Occupancy) > 0 && n.Occupancy[len(n.Occupancy)-1].Run == nil {
			n.occupancyStale = true // the last round's placements are in the state by now, or soon will be
		}
		f.refresh(n)
	}
}

func (f *Fleet) refresh(n *Node) {
	if n.occupancyStale {
		f.listOccupancy(n)
	}
	now := f.clock.Now
	n.free = f.FreeNow(n)
	for i := range n.Occupancy {
		if o := &n.Occupancy[i]; now >= o.renewAt {
			o.End, o.renewAt = o.Run.End(now)
		}
	}
	switch boot := n.BootTime(); n.Offer.Availability {
	case Starting:
		n.From = max(n.Offer.From, now.Add(MinWait))
	case Stopping:
		n.From = max(n.Offer.From, now.Add(MinWait)).Add(boot)
	case Asleep:
		n.From = now.Add(max(boot, MinWait))
	case Ready, Unavailable:
		n.From = now
	}
}
