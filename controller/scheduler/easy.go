package scheduler

import (
	"slices"
	"sort"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/scoring"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// easyPlacer is first come, first served with EASY backfill, on the users' own estimates and a Policy's order of the
// hosts. A job may pass the head of the queue if it is expected to end before the head can start, or leaves it enough.
type easyPlacer struct {
	policy  Policy
	round   *round
	ledger  *budget.Ledger
	scorer  *scoring.Scorer
	quotas  *quotas
	planner *planner
	search  *hostSearch
	// services places replicas, which EASY has no rule for.
	services *erpPlacer
}

// shadow is EASY's reservation for the head of the queue: enough hosts, whichever they are, will be free at a time.
type shadow struct {
	head *queuedJob
	at   state.Time
	// spare is how many more of its tasks than it has will fit then.
	spare int
}

func (e *easyPlacer) placeAll(roundQueue []*queuedJob) {
	var reservation shadow
	for _, j := range roundQueue {
		if j.job.Service != nil {
			e.services.placeReplicas(&pass{headClaimed: true, effort: newEffort(len(e.services.fleet.Nodes))}, j)
			continue
		}
		for left := e.quotas.allowed(j); left > 0; {
			if j.minCPU <= e.round.openCPU && e.firstFit(j, left) && reservation.allows(j, &e.search.best) {
				left -= e.take(j, &e.search.best)
				continue
			}
			if reservation.head == nil {
				reservation = e.shadowFor(j, j.needs.Together(left))
			}
			break
		}
		if e.round.openCPU <= 0 {
			return
		}
	}
}

// firstFit fills the hosts in the policy's order, and reports whether that made an option, which is in search.best.
func (e *easyPlacer) firstFit(j *queuedJob, left int) bool {
	defer j.attribute()
	q := e.search
	q.begin(j, j.needs.Tasks, false)
	q.nodes = slices.DeleteFunc(q.nodes, func(n *Node) bool { return j.needs.Slots(n.Unclaimed(), n) == 0 })
	q.best.start, q.best.platform = e.round.Now, ""
	wanted, slowest := left, protocol.MHz(0)
	e.ledger.BeginTrial()
	for _, n := range e.policy.Order(j.job, q.nodes) {
		if len(q.best.shares) == 0 { // the first platform that the job lists and the first host has
			accepted := j.job.Spec.Platforms
			q.best.platform = accepted[slices.IndexFunc(accepted, n.Host.Facts.Platforms.Has)]
		} else if !n.Host.Facts.Platforms.Has(q.best.platform) {
			continue
		}
		tasks := e.ledger.Afford(n, j.each.CPU, min(j.needs.Slots(n.Unclaimed(), n), wanted))
		if tasks == 0 {
			continue
		}
		q.best.shares, q.best.start = append(q.best.shares, share{n, tasks}), max(q.best.start, n.From)
		if slowest == 0 || n.Host.Clock() < slowest {
			slowest = n.Host.Clock()
		}
		wanted -= tasks
		if wanted == 0 || !j.job.Spec.Gang {
			pace := estimate.Slowdown(slowest)
			q.best.runtime, q.best.span = scale(j.Mean, pace), scale(j.Span, pace)
			return true
		}
	}
	return false
}

// take starts an option, or holds its hosts while some of them boot, as Slurm does. It returns its tasks.
func (e *easyPlacer) take(j *queuedJob, choice *option) int {
	now := e.round.Now
	if choice.start > now {
		e.planner.reserve(j, choice, now)
		e.quotas.spend(j, choice)
		for _, share := range choice.shares {
			e.round.openCPU -= j.needs.Held(share.node, share.tasks).CPU
		}
		return choice.tasks()
	}
	choice.energy = 0
	for _, share := range choice.shares {
		c := scoring.CandidateFor(&j.needs, share.node, now, now.Add(choice.span))
		choice.energy += e.scorer.Cost(&c, j.needs.CPU(share.tasks), choice.runtime)
	}
	e.planner.start(j, choice, state.Reason{Rule: e.policy.Name, Hosts: e.search.census(j)})
	return choice.tasks()
}

// shadowFor finds the first time at which the head of the queue is expected to fit. It disregards boots: they begin
// only then, so jobs that seem shorter than a boot could otherwise pass the head for ever.
func (e *easyPlacer) shadowFor(j *queuedJob, need int) shadow {
	defer j.attribute()
	e.search.begin(j, j.needs.Tasks, false)
	times := e.search.releaseTimes(state.Never)
	slotsAt := func(at state.Time) (slots int) {
		for _, n := range e.search.nodes {
			slots += j.needs.Slots(n.RoomOnceOn(at, at+1), n)
		}
		return slots
	}
	at := sort.Search(len(times), func(i int) bool { return slotsAt(times[i]) >= need })
	if at == len(times) {
		return shadow{}
	}
	j.wait = wait{round: e.round.Round, code: protocol.WaitReserved, until: times[at]}
	return shadow{head: j, at: times[at], spare: slotsAt(times[at]) - need}
}

// allows reports whether an option leaves the head its room, and if so counts it against what is spare.
func (s *shadow) allows(j *queuedJob, choice *option) bool {
	if s.head == nil || choice.start.Add(choice.span) <= s.at {
		return true
	}
	head, taken := &s.head.needs, 0
	for _, share := range choice.shares {
		if n := share.node; head.Eligible(n) {
			room := n.RoomOnceOn(s.at, s.at+1)
			taken += head.Slots(room, n) - head.Slots(room.Minus(j.needs.Held(n, share.tasks)), n)
		}
	}
	if taken > s.spare {
		return false
	}
	s.spare -= taken
	return true
}
