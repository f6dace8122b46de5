package scheduler

import "github.com/heporcloud/hepor/protocol"

// besideGPUs returns how many of a job's tasks, of those that fit into this room, leave cores for each GPU that stays
// unused. Otherwise work that could run anywhere would make the dearest hardware useless.
func (e *entry) besideGPUs(tasks int, room protocol.Resources, n *Node) int {
	excess := e.each.CPU - n.keptPerGPU*protocol.CPU(e.each.GPUs)
	if excess <= 0 || e.crowds {
		return tasks
	}
	return min(tasks, int(max(room.CPU-n.keptPerGPU*protocol.CPU(room.GPUs), 0)/excess))
}

// crowds reports whether a job needs the cores that are kept for GPUs, since it could not run at all without them.
func (s *Scheduler) crowds(e *entry) bool {
	if e.crowds = false; !s.anyGPUs {
		return false
	}
	need := e.need(e.job.Spec.Tasks)
	for _, n := range s.nodes {
		if capacity := n.Host.Facts.Capacity; n.Host.Suits(&e.job.Spec) {
			if need -= e.slots(capacity.Minus(n.offer.Foreign), n); need <= 0 {
				return false
			}
		}
	}
	return true
}
