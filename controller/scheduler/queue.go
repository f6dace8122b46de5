package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// entry is the scheduler's record of an unfinished job.
type entry struct {
	job  *state.Job
	each protocol.Resources
	// least is the CPU that must be free for anything of the job to start.
	least protocol.CPU
	// turn orders the queue within a priority.
	turn state.Time
	// priority and limit are the job's as last seen, and since is from when it has been free to start.
	priority int
	limit    protocol.Duration
	since    state.Time
	// later marks a job whose earliest start is to come, and crowds one that may take the cores kept for GPUs.
	queued, later, crowds bool
	// demand is nil until it is needed, and again after each change of the job.
	demand *demand
	refusal
	// judged is the scheduler's reshapes when crowds was set.
	judged uint64

	forecast
	filing
	classed
	runs []*run
	// wait is that of the last tasks for which a round claimed room. If there were others, firstWait is theirs.
	wait, firstWait wait
	// planned is the later start that the last search chose, and byChoice is set if there was an earlier one.
	planned  option
	byChoice bool
	replica  replica
}

// JobChanged says that a command has touched a job.
func (s *Scheduler) JobChanged(job *state.Job) {
	e := s.entries[job.ID]
	if e == nil && !job.State.Ended() {
		e = &entry{job: job, each: job.Spec.Footprint(), least: job.Spec.Cores}
		if job.Spec.Gang {
			e.least *= protocol.CPU(job.Spec.Tasks)
		}
		s.entries[job.ID], e.priority, e.limit = e, job.Spec.Priority, job.Spec.TimeLimit
		s.predict(e)
	}
	if e == nil {
		return
	}
	e.demand = nil
	if job.Size != nil {
		e.resize()
	}
	if e.priority != job.Spec.Priority || e.limit != job.Spec.TimeLimit {
		s.setQueued(e, false)
		e.priority, e.limit = job.Spec.Priority, job.Spec.TimeLimit
		s.predict(e)
	}
	if job.Service != nil {
		s.serviceChanged(e)
	}
	free := job.Placeable() && !s.early(e)
	s.setQueued(e, !s.atDesk(e, free) && free)
	if job.State.Ended() {
		delete(s.entries, job.ID)
	}
}

func (s *Scheduler) setQueued(e *entry, queued bool) {
	if queued == e.queued {
		return
	}
	if queued {
		e.since = s.opened(e)
		e.turn, e.judged, e.refusedIn = s.turn(e), 0, 0
	}
	at, _ := slices.BinarySearchFunc(s.queue, e, s.servedFirst)
	if e.queued = queued; queued {
		s.queue = slices.Insert(s.queue, at, e)
	} else {
		s.queue = slices.Delete(s.queue, at, at+1)
	}
	s.stale = s.stale || queued || e.job.Live == 0
}

const maxYield = 12 * time.Hour

// turn lets short jobs pass long ones, but only by a bounded time: every job comes to the head of the queue.
func (s *Scheduler) turn(e *entry) state.Time {
	if s.policy.Order != nil || e.job.Service != nil {
		return e.since
	}
	return e.since.Add(min(e.mean, maxYield))
}

// need returns how many of the tasks that are left must start together.
func (e *entry) need(left int) int {
	if e.job.Spec.Gang {
		return left
	}
	return 1
}

// suits reports whether a job may be offered a host at all.
func (e *entry) suits(n *Node) bool {
	spec := &e.job.Spec
	return n.offer.Availability != Unavailable && (n.offer.Ineligible == "" || spec.Maintenance) &&
		( /* rule:exclusive-alone */ n.offer.Occupant.Kind == "" || !spec.Exclusive) && n.Host.Suits(spec)
}

// barredFrom says why a host of the right kind is not offered to a job, or returns "".
func (e *entry) barredFrom(n *Node) string {
	if n.offer.Occupant.Kind != "" && e.job.Spec.Exclusive && (n.offer.Ineligible == "" || e.job.Spec.Maintenance) {
		return "it runs " + n.offer.Occupant.String() + ", and the job is exclusive"
	}
	return n.offer.Ineligible
}

// slots returns how many tasks fit into this room on a host.
func (e *entry) slots(room protocol.Resources, n *Node) int {
	tasks := e.fit(room, n)
	if tasks > 0 && room.GPUs > 0 && !e.job.Spec.Exclusive {
		return e.besideGPUs(tasks, room, n)
	}
	return tasks
}

// fit is slots without regard to the cores that are kept for GPUs.
func (e *entry) fit(room protocol.Resources, n *Node) int {
	if e.job.Spec.Exclusive && room.Plus(n.offer.Foreign) != n.Host.Facts.Capacity {
		return 0
	}
	tasks := room.Holds(e.each)
	if tasks > 1 && e.job.Spec.OnePerHost() {
		return 1
	}
	return tasks
}

// holds returns what a share keeps from other jobs.
func (e *entry) holds(share share) protocol.Resources {
	if e.job.Spec.Exclusive {
		return share.node.Host.Facts.Capacity
	}
	return e.each.Times(share.tasks)
}

// resize follows what a right-sized job's waiting tasks take, which changes as they start or must run again.
func (e *entry) resize() {
	e.each = e.job.Each()
	e.least = e.each.CPU * protocol.CPU(e.need(e.job.Spec.Tasks))
}
