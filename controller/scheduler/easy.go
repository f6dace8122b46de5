package scheduler

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// shadow is EASY's promise to the head of the queue: that enough of any hosts will be free at a time.
type shadow struct {
	head *entry
	at   state.Time
	// spare is how many more of its tasks than it has will fit then.
	spare int
}

// serveInOrder is first come, first served with EASY backfill, on the users' own estimates: a job may pass the head of
// the queue if it is expected to end before the head can start, or leaves it enough.
func (s *Scheduler) serveInOrder() {
	var promise shadow
	for _, e := range s.queue {
		if e.job.Service != nil {
			s.serveReplicas(&pass{reserved: true, effort: s.newEffort()}, e)
			continue
		}
		for left := s.allowed(e); left > 0; {
			if e.least <= s.open && s.firstFit(e, left) && promise.allows(e, &s.search.best) {
				left -= s.take(e, &s.search.best)
				continue
			}
			if promise.head == nil {
				promise = s.promise(e, e.need(left))
			}
			break
		}
		if s.open <= 0 {
			return
		}
	}
}

// firstFit fills the hosts in the policy's order, and reports whether that made an option.
func (s *Scheduler) firstFit(e *entry, left int) bool {
	defer e.attribute()
	q := &s.search
	s.begin(e, e.need(e.job.Waiting), false)
	q.nodes = slices.DeleteFunc(q.nodes, func(n *Node) bool { return e.slots(n.unclaimed(), n) == 0 })
	q.best.start, q.best.platform = s.now, ""
	wanted, slowest := left, protocol.MHz(0)
	s.ledger.beginTrial()
	for _, n := range s.policy.Order(e.job, q.nodes) {
		if len(q.best.shares) == 0 { // the first that the job lists and the first host has
			accepted := e.job.Spec.Platforms
			q.best.platform = accepted[slices.IndexFunc(accepted, n.Host.Facts.Platforms.Has)]
		} else if !n.Host.Facts.Platforms.Has(q.best.platform) {
			continue
		}
		tasks := s.ledger.afford(n, e.each.CPU, min(e.slots(n.unclaimed(), n), wanted))
		if tasks == 0 {
			continue
		}
		q.best.shares, q.best.start = append(q.best.shares, share{n, tasks}), max(q.best.start, n.from)
		if slowest == 0 || n.Host.Facts.MHz < slowest {
			slowest = n.Host.Facts.MHz
		}
		if wanted -= tasks; wanted == 0 || !e.job.Spec.Gang {
			q.best.runtime, q.best.span = scale(e.mean, slowdown(slowest)), scale(e.span, slowdown(slowest))
			return true
		}
	}
	return false
}

// unclaimed returns what is free now and that no job waiting for a boot has been given.
func (n *Node) unclaimed() protocol.Resources {
	room := n.free
	for i := range n.claims {
		room = room.Minus(n.claims[i].held)
	}
	return room
}

// take starts an option, or holds its hosts while some of them boot, as Slurm does.
func (s *Scheduler) take(e *entry, choice *option) int {
	if choice.start > s.now {
		s.reserve(e, choice, s.now)
		s.spendQuota(e, choice)
		for _, share := range choice.shares {
			s.open -= e.holds(share).CPU
		}
		return choice.tasks()
	}
	choice.energy = 0
	for _, share := range choice.shares {
		b := e.bidFor(share.node, s.now, s.now.Add(choice.span))
		choice.energy += s.cost(&b, e.each.CPU*protocol.CPU(share.tasks), choice.runtime)
	}
	s.start(e, choice, state.Reason{Rule: s.policy.Name})
	return choice.tasks()
}

// promise finds the first time at which the head of the queue is expected to fit. It leaves boots aside: they begin
// only then, so jobs that seem shorter than a boot could otherwise pass the head for ever.
func (s *Scheduler) promise(e *entry, need int) shadow {
	defer e.attribute()
	s.begin(e, e.need(e.job.Waiting), false)
	moments := s.moments(state.Never)
	slotsAt := func(at state.Time) (slots int) {
		for _, n := range s.search.nodes {
			slots += e.slots(n.roomOnceOn(at, at+1), n)
		}
		return slots
	}
	at := sort.Search(len(moments), func(i int) bool { return slotsAt(moments[i]) >= need })
	if at == len(moments) {
		return shadow{}
	}
	e.wait = wait{round: s.round, cause: forRoom, until: moments[at]}
	return shadow{head: e, at: moments[at], spare: slotsAt(moments[at]) - need}
}

// allows reports whether an option keeps the promise, and if so counts it against the spare room.
func (p *shadow) allows(e *entry, choice *option) bool {
	if p.head == nil || choice.start.Add(choice.span) <= p.at {
		return true
	}
	taken := 0
	for _, share := range choice.shares {
		if n := share.node; p.head.suits(n) {
			room := n.roomOnceOn(p.at, p.at+1)
			taken += p.head.slots(room, n) - p.head.slots(room.Minus(e.holds(share)), n)
		}
	}
	if taken > p.spare {
		return false
	}
	p.spare -= taken
	return true
}
