package scheduler

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

// batch chooses waiting tasks of different classes to share a host with the current job, by solving a knapsack.
type batch struct {
	state        *state.State
	round        *round
	quotas       *quotas
	interference *interference

	// members are in the order of the queue, the current job first.
	members []member
	// demand is the CPU that each class waits for.
	demand [class.Count]protocol.CPU
}

type member struct {
	*queuedJob
	// left are its tasks that have not been placed, offered those that the knapsack may choose, and chosen its choice.
	left, offered, chosen int
}

// unplaced returns how many of a job's tasks the round may still place, given those that earlier batches have taken.
func (b *batch) unplaced(j *queuedJob) int {
	if j.classRound != b.round.Round {
		return b.quotas.allowed(j)
	}
	return min(b.quotas.allowed(j), j.job.Startable()-j.batched)
}

// packable reports whether a job's tasks can go into a knapsack one by one.
func (b *batch) packable(j *queuedJob) bool {
	spec := &j.job.Spec
	return b.interference.classOf(j) != 0 && j.job.Service == nil && j.needs.Tasks == 1 &&
		!spec.Exclusive && !spec.OnePerHost()
}

// gather makes the batch from the front of a queue, whose first job has left tasks to place. It reports whether the
// batch holds more than one class. A batch is to change which tasks share a host, not which wait. So it holds no more
// than the fleet has room for, and ends before a job that cannot be packed.
func (b *batch) gather(queue []*queuedJob, left int) (mixed bool) {
	first, open := queue[0], b.round.openCPU
	b.members, b.demand = b.members[:0], [class.Count]protocol.CPU{}
	for _, j := range queue[:min(batchJobs, len(queue))] {
		if j.priority != first.priority || !b.packable(j) || j.each.CPU > open {
			break
		}
		if j != first {
			left = b.unplaced(j)
		}
		if tasks := min(left, int(open/j.each.CPU)); tasks > 0 {
			b.members, mixed = append(b.members, member{queuedJob: j, left: tasks}), mixed || j.class != first.class
			cpu := j.needs.CPU(tasks)
			b.demand[j.class], open = b.demand[j.class]+cpu, open-cpu
		}
	}
	return mixed
}

// choose sets how many tasks of each member are to fill some room on a host. Each class is a group of the knapsack, and
// its items are its first task, its first two, and so on, which keeps the queue's order within a class.
func (b *batch) choose(n *Node, room protocol.Resources) {
	var classes []class.Class
	var groups [][]class.Item
	var counts [][]int
	for _, m := range b.members {
		if !slices.Contains(classes, m.class) {
			items, tasks := b.itemsOf(m.class, n, room)
			classes, groups, counts = append(classes, m.class), append(groups, items), append(counts, tasks)
		}
	}
	for g, item := range class.Knapsack(groups, room) {
		if item < 0 {
			continue
		}
		tasks := counts[g][item]
		for i := range b.members {
			if m := &b.members[i]; m.class == classes[g] {
				m.chosen = min(m.offered, tasks)
				tasks -= m.chosen
			}
		}
	}
}

// itemsOf returns a class's items, and the number of tasks in each. It skips tasks that do not fit.
func (b *batch) itemsOf(c class.Class, n *Node, room protocol.Resources) (items []class.Item, counts []int) {
	total := 0
	for i := range b.members {
		if m := &b.members[i]; m.class == c && m.needs.Fits(n, b.round.Now) {
			m.offered = min(m.left, room.Holds(m.each), batchTasks-total)
			room, total = room.Minus(m.each.Times(m.offered)), total+m.offered
		}
	}
	stride, count := (total+maxItems-1)/maxItems, 0
	var size protocol.Resources
	for _, m := range b.members {
		for i := 0; m.class == c && i < m.offered; i++ {
			size, count = size.Plus(m.each), count+1
			if count%stride == 0 || count == total {
				items, counts = append(items, class.Item{Size: size, Value: b.value(c, n, size)}), append(counts, count)
			}
		}
	}
	return items, counts
}

// value is the share of the host that an item fills. It is lower the more of its class the host already holds,
// relative to that class's share of the waiting tasks, so each host gets the same mix as the batch. Preferring the
// classes that compete least would leave the others to share the last hosts among themselves.
func (b *batch) value(c class.Class, n *Node, size protocol.Resources) float64 {
	capacity := n.Host.Facts.Capacity
	held := float64(b.interference.mixOn(n)[c] + size.CPU)
	factor := 1 - mixWeight*held/(held+float64(b.demand[c]))
	if c == b.members[0].class.Complement(b.state.Settings.Classes) {
		factor += complementBonus
	}
	return factor * max(float64(size.CPU)/float64(capacity.CPU), float64(size.Memory)/float64(cmp.Or(capacity.Memory, 1)))
}
