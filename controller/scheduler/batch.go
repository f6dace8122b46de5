package scheduler

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/predictors/class"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// batchJobs is how far down the queue a batch reaches, and batchTasks how many tasks of one class it offers a host.
	batchJobs  = 64
	batchTasks = 512
	// maxItems is how many choices the knapsack gets for each class.
	maxItems = 16
)

// An item is worth the share of the host that it fills. These weights shade that enough to choose among full hosts.
const (
	complementBonus = 0.02
	mixWeight       = 0.2
)

// batch is the waiting tasks that may be served together with the job in hand.
type batch struct {
	// members are in the order of the queue, the job in hand first.
	members []member
	// demand is the CPU that each class waits for.
	demand [class.Count]protocol.CPU
	// leader is the job in hand while its followers are served, and otherwise 0.
	leader protocol.JobID
}

type member struct {
	*entry
	// left are its tasks that have not been served, offered those that the knapsack may choose, and chosen its choice.
	left, offered, chosen int
}

// unserved returns how many of the tasks that a job could place have not been served out of turn in this round.
func (s *Scheduler) unserved(e *entry) int {
	if e.classRound != s.round {
		return s.allowed(e)
	}
	return min(s.allowed(e), e.job.Startable()-e.packed)
}

// packable reports whether a job's tasks can go into a knapsack one by one.
func (s *Scheduler) packable(e *entry) bool {
	spec := &e.job.Spec
	return s.classOf(e) != 0 && e.job.Service == nil && e.need(e.job.Waiting) == 1 &&
		!spec.Exclusive && !spec.OnePerHost()
}

// gather makes the batch, and reports whether it holds more than one class. A batch is to change who shares a host, not
// who waits. So it holds no more than the fleet has room for, and ends before a job that cannot be packed.
func (s *Scheduler) gather(p *pass, e *entry, left int) (mixed bool) {
	b, open := &s.batch, s.open
	*b = batch{members: b.members[:0]}
	for _, other := range s.line[p.at:min(p.at+batchJobs, len(s.line))] {
		if other.priority != e.priority || !s.packable(other) || other.each.CPU > open {
			break
		}
		if other != e {
			left = s.unserved(other)
		}
		if left = min(left, int(open/other.each.CPU)); left > 0 {
			b.members, mixed = append(b.members, member{entry: other, left: left}), mixed || other.class != e.class
			cpu := other.each.CPU * protocol.CPU(left)
			b.demand[other.class], open = b.demand[other.class]+cpu, open-cpu
		}
	}
	return mixed
}

// serveMixed is serve for a job that may have a class. ERP chooses the host and start of its first task. The knapsack
// then picks the tasks of the batch that would best fill that host, and they are served next, each by its own ERP.
func (s *Scheduler) serveMixed(p *pass, e *entry, left int) (tasks int, started, soon bool) {
	if s.classOf(e) == 0 || p.overfull || !s.gather(p, e, left) {
		return s.serveAndMingle(p, e, left, !p.reserved)
	}
	if tasks, started, soon = s.serveAndMingle(p, e, 1, !p.reserved); !soon {
		return tasks, started, soon
	}
	b, first := &s.batch, &s.search.best
	n := first.shares[0].node
	b.members[0].left--
	s.choose(n, n.room(first.start, first.start.Add(first.span)))
	b.leader = e.job.ID
	for _, m := range b.members {
		if m.chosen = min(m.chosen, s.allowed(m.entry)); m.chosen == 0 || p.deferred >= maxDeferred {
			continue
		}
		served, begun, _ := s.serveAndMingle(p, m.entry, m.chosen, false)
		if !begun {
			p.deferred++
		}
		if m.entry == e {
			tasks += served
		} else {
			m.packed += served
		}
	}
	b.leader = 0
	return tasks, started, soon
}

func (s *Scheduler) serveAndMingle(p *pass, e *entry, left int, head bool) (tasks int, started, soon bool) {
	if tasks, started, soon = s.serve(p, e, left, head); soon && s.classOf(e) != 0 {
		for _, share := range s.search.best.shares {
			s.mixOn(share.node).cpu[e.class] += e.each.CPU * protocol.CPU(share.tasks)
		}
	}
	return tasks, started, soon
}

// choose sets how many tasks of each member are to fill some room on a host. Each class is a group of the knapsack, and
// its items are its first task, its first two, and so on, which keeps the queue's order within a class.
func (s *Scheduler) choose(n *Node, room protocol.Resources) {
	b := &s.batch
	var classes []class.Class
	var groups [][]class.Item
	var counts [][]int
	for _, m := range b.members {
		if !slices.Contains(classes, m.class) {
			items, tasks := s.itemsOf(m.class, n, room)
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

// itemsOf returns a class's items, and the number of tasks in each. It passes over tasks that do not fit.
func (s *Scheduler) itemsOf(c class.Class, n *Node, room protocol.Resources) (items []class.Item, counts []int) {
	total := 0
	for i := range s.batch.members {
		if m := &s.batch.members[i]; m.class == c && s.offered(m.entry, n) {
			m.offered = min(m.left, room.Holds(m.each), batchTasks-total)
			room, total = room.Minus(m.each.Times(m.offered)), total+m.offered
		}
	}
	stride, count := (total+maxItems-1)/maxItems, 0
	var size protocol.Resources
	for _, m := range s.batch.members {
		for i := 0; m.class == c && i < m.offered; i++ {
			if size, count = size.Plus(m.each), count+1; count%stride == 0 || count == total {
				items, counts = append(items, class.Item{Size: size, Value: s.worth(c, n, size)}), append(counts, count)
			}
		}
	}
	return items, counts
}

// worth falls as a host comes to hold more of a class, against what waits of it. That gives each host the batch's own
// mix. Preferring the classes that compete least would leave the others to share the last hosts among themselves.
func (s *Scheduler) worth(c class.Class, n *Node, size protocol.Resources) float64 {
	b, capacity := &s.batch, n.Host.Facts.Capacity
	held := float64(s.mixOn(n).cpu[c] + size.CPU)
	factor := 1 - mixWeight*held/(held+float64(b.demand[c]))
	if c == b.members[0].class.Complement(s.state.Settings.Classes) {
		factor += complementBonus
	}
	return factor * max(float64(size.CPU)/float64(capacity.CPU), float64(size.Memory)/float64(cmp.Or(capacity.Memory, 1)))
}
