package scheduler

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// shape is what of a host decides which jobs it could ever take, and so whether a job can do without the cores that
// are kept for GPUs.
type shape struct {
	traits
	labels, groups []string
}

type traits struct {
	capacity       protocol.Resources
	arch           protocol.Arch
	platforms      protocol.PlatformSet
	gpuModel       string
	keptPerGPU     protocol.CPU
	foreign        protocol.CPU
	usable, barred bool
}

// noteShape counts a change of the host's shape, after which crowding is judged again.
func (s *Scheduler) noteShape(n *Node) {
	was, facts, config := &n.shape, &n.Host.Facts, &n.Host.Config
	is := traits{
		capacity: facts.Capacity, arch: facts.Arch, platforms: facts.Platforms, gpuModel: facts.GPUModel,
		keptPerGPU: n.keptPerGPU, foreign: n.offer.Foreign.CPU, usable: n.offer.Availability != Unavailable,
		barred: n.offer.Ineligible != "",
	}
	if was.traits != is || !slices.Equal(was.labels, config.Labels) || !slices.Equal(was.groups, config.Groups) {
		n.shape, s.reshapes, s.stale = shape{is, config.Labels, config.Groups}, s.reshapes+1, true
	}
}

// judgeCrowding brings a job that a round may start up to date with the hosts' shapes.
func (s *Scheduler) judgeCrowding(e *entry) {
	if e.judged != s.reshapes {
		e.crowds, e.judged = s.crowds(e), s.reshapes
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
