package scheduler

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// shape is what of a host decides whether a job can do without the cores that are kept for GPUs.
type shape struct {
	capacity       protocol.Resources
	keptPerGPU     protocol.CPU
	usable, barred bool
	labels, groups []string
}

// noteShape counts a change of the host's shape, after which crowding is judged again.
func (s *Scheduler) noteShape(n *Node) {
	if !s.anyGPUs {
		return
	}
	was, is := &n.shape, shape{
		capacity: n.Host.Facts.Capacity, keptPerGPU: n.keptPerGPU, usable: n.offer.Standing != Unavailable,
		barred: n.offer.Barred != "", labels: n.Host.Config.Labels, groups: n.Host.Config.Groups,
	}
	if was.capacity != is.capacity || was.keptPerGPU != is.keptPerGPU || was.usable != is.usable ||
		was.barred != is.barred || !slices.Equal(was.labels, is.labels) || !slices.Equal(was.groups, is.groups) {
		n.shape, s.reshapes, s.stale = is, s.reshapes+1, true
	}
}

// judgeCrowding brings the jobs that a round may start up to date with the hosts' shapes.
func (s *Scheduler) judgeCrowding() {
	if !s.anyGPUs {
		return
	}
	for _, entries := range [...][]*entry{s.line, s.desk.booked} {
		for _, e := range entries[:min(len(entries), mostSeen)] {
			if e.judged != s.reshapes {
				e.crowds, e.judged = s.crowds(e), s.reshapes
			}
		}
	}
}

// besideGPUs returns how many of a job's tasks, of those that fit into this room, leave cores for each GPU that stays
// unused. Otherwise work that could run anywhere would make the dearest hardware useless.
func (e *entry) besideGPUs(tasks int, room protocol.Resources, n *Node) int {
	excess := e.each.CPU - n.keptPerGPU*protocol.CPU(e.each.GPUs)
	if excess <= 0 || e.crowds {
		return tasks
	}
	return min(tasks, int(max(room.CPU-n.keptPerGPU*protocol.CPU(room.GPUs), 0)/excess))
}

// crowds reports whether a job needs the cores that are kept for GPUs, since no usable host could run it without.
func (s *Scheduler) crowds(e *entry) bool {
	if e.crowds = false; !s.anyGPUs {
		return false
	}
	need := e.need(e.job.Spec.Tasks)
	for _, n := range s.nodes {
		if capacity := n.Host.Facts.Capacity; e.suits(n) {
			if need -= e.slots(capacity.Minus(n.offer.Foreign), n); need <= 0 {
				return false
			}
		}
	}
	return true
}
