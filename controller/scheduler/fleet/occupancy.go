package fleet

import (
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Occupancy is the tasks of one placement on one host.
type Occupancy struct {
	// Run is nil if the latest round made the placement.
	Run *estimate.Run
	// End is when Held is expected to come free. A replica never frees its room, so its Held is zero.
	End  state.Time
	Held protocol.Resources

	renewAt state.Time
	// first is its first attempt, or nil if that can move or is a replica. While first is not stopped, Run stays valid.
	first *state.Attempt
}

// Occupy takes room for tasks that the round under way starts.
func (f *Fleet) Occupy(n *Node, held protocol.Resources, end state.Time) {
	n.free, n.Occupancy = n.free.Minus(held), append(n.Occupancy, Occupancy{End: end, Held: held})
	n.occupancyStale = true
	f.noteChange(n)
}

// listOccupancy groups a host's attempts by placement. It reuses the entries that are still valid, which spares looking
// up the job of each attempt on a busy host. Both lists are in the order of attempt IDs.
func (f *Fleet) listOccupancy(n *Node) {
	defer state.Subject{Host: n.Host.Name}.Attribute()
	f.earlier = append(f.earlier[:0], n.Occupancy...)
	earlier := f.earlier
	n.Occupancy, n.occupancyStale = n.Occupancy[:0], false
	var last *state.Attempt
	for _, attempt := range n.Host.Attempts() {
		for len(earlier) > 0 && (earlier[0].first == nil || earlier[0].first.ID < attempt.ID) {
			earlier = earlier[1:]
		}
		switch {
		case last != nil && last.Job() == attempt.Job() && last.Placed == attempt.Placed && !ungrouped(attempt):
		case len(earlier) > 0 && earlier[0].first == attempt && attempt.Stop == "":
			n.Occupancy = append(n.Occupancy, earlier[0])
			n.Occupancy[len(n.Occupancy)-1].Held = protocol.Resources{}
		case ungrouped(attempt):
			n.Occupancy = append(n.Occupancy, Occupancy{Run: f.hooks.RunOf(attempt)})
		default:
			n.Occupancy = append(n.Occupancy, Occupancy{Run: f.hooks.RunOf(attempt), first: attempt})
		}
		last = attempt
		if current := &n.Occupancy[len(n.Occupancy)-1]; current.frees() {
			current.Held = current.Held.Plus(attempt.Reserved)
		}
	}
	if n.Host.Exclusive() { // the host comes free as a whole, with its last task
		n.Occupancy = append(n.Occupancy[:0], n.Occupancy[len(n.Occupancy)-1])
		if n.Occupancy[0].frees() {
			n.Occupancy[0].Held = n.Host.Facts.Capacity
		}
	}
}

// ungrouped reports whether an attempt has an Occupancy to itself, because it may leave without the others.
func ungrouped(attempt *state.Attempt) bool { return attempt.Mobile() || attempt.Replica() != nil }

func (o *Occupancy) frees() bool { return o.first != nil || !o.Run.Permanent() }
