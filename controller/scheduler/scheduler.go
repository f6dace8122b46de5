// Package scheduler places waiting tasks.
//
// It is pure, and proposes only: Apply checks each placement again. A round plans afresh, on a board of what each host
// has free now and is predicted to have later. Only what starts now is committed. What a job is waiting for is a claim
// on the board, which keeps later jobs from taking it and tells the orchestrator which hosts to wake or keep on.
package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors"
	"github.com/heporcloud/hepor/protocol"
)

// Policy replaces placement by lowest ERP with first come, first served and EASY backfill.
type Policy struct {
	// Name is recorded as the rule behind each placement.
	Name string
	// Order puts the hosts that have room for some of a job's tasks in the order in which to fill them. It may leave
	// some out, and the job waits if the rest are too few. They come in the order in which they were added.
	Order func(job *state.Job, nodes []*Node) []*Node
}

// Plan is the outcome of a round. It is valid until the next.
type Plan struct {
	Places []*state.Place
	// Bookings are to be proposed after Places, whose room they may count on.
	Bookings []state.Command
	// Used are the hosts of Places, and Changed those whose NeededFrom is new.
	Used, Changed []*Node
	Wakes         []Wake
	// Again is when to plan again even if nothing changes.
	Again state.Time
}

// Wake asks for a sleeping host.
type Wake struct {
	Node *Node
	Job  protocol.JobID
}

// Scheduler is part of an engine.
type Scheduler struct {
	state      *state.State
	predictors *predictors.Models
	policy     Policy

	nodes  []*Node
	byName map[protocol.HostName]*Node
	// models numbers the kinds of hardware.
	models  []model
	entries map[protocol.JobID]*entry
	// queue holds the jobs with tasks to place, sorted by servedFirst, and line is the same as this round serves it.
	line  []*entry
	queue []*entry
	// later holds the jobs whose earliest start is to come, soonest first.
	later          []*entry
	turns          turns
	stale, anyGPUs bool
	reshapes       uint64

	now, restUntil state.Time
	round          uint64
	lastAttempt    protocol.AttemptID
	plan           Plan
	claimed        []*Node
	racks          []*rack
	moved          []*Node
	earlier        []stay
	// capacity is the CPU of the hosts that can be had, asleep or not, and unheld what no task holds of it. open is the
	// same within a round, and rules out most of a long queue at a glance.
	capacity, unheld, open protocol.CPU
	// skew is how far the wall clock has been set since the last batch. It is known only during a quote.
	skew time.Duration
	// scarcity is from 0 on an empty cluster to 1 on a full one.
	scarcity float64
	// caution is how long the job at the head of the queue has waited.
	caution time.Duration
	sweep   sweep
	demands demands
	backlog backlog
	ledger  ledger
	desk    desk
	search  search
	batch   batch
}

// New returns a scheduler without hosts or jobs.
func New(s *state.State, trained *predictors.Models, policy Policy) *Scheduler {
	return &Scheduler{
		state: s, predictors: trained, policy: policy,
		byName: map[protocol.HostName]*Node{}, entries: map[protocol.JobID]*entry{},
		turns: turns{starting: map[*state.Account]state.Holding{}},
	}
}

// Reconsider asks for a round.
func (s *Scheduler) Reconsider() { s.stale = true }

// Stale reports whether a round could decide anything new.
func (s *Scheduler) Stale() bool {
	return s.stale && len(s.queue)+len(s.claimed)+len(s.later)+s.desk.jobs() > 0
}

// Queued returns the number of jobs with tasks to place.
func (s *Scheduler) Queued() int { return len(s.queue) }

// NextAttempts returns the first of some unused attempt IDs.
func (s *Scheduler) NextAttempts(count int) protocol.AttemptID {
	first := max(s.lastAttempt, s.state.LastAttempt) + 1
	s.lastAttempt = first + protocol.AttemptID(count) - 1
	return first
}

// Plan runs a round.
func (s *Scheduler) Plan(now state.Time) *Plan {
	p := &s.plan
	*p = Plan{Places: p.Places[:0], Used: p.Used[:0], Changed: p.Changed[:0], Wakes: p.Wakes[:0], Again: state.Never}
	if now < s.restUntil {
		p.Again = s.restUntil
		return p
	}
	s.now, s.search.awaited = now, nil
	s.admitDue()
	s.round++
	if s.stale || !s.sweep.continues {
		s.sweep.changedIn = s.round
	}
	s.stale, s.sweep.continues = false, false
	s.expireDemands()
	s.backlog.advance(now)
	for _, n := range s.claimed {
		n.claims = n.claims[:0]
	}
	if len(s.queue)+s.desk.jobs() > 0 {
		s.open, s.line = s.unheld, s.lineUp()
		s.measureScarcity()
		s.ledger.reset(s)
		s.startBooked()
		s.hastenLate()
		s.keepBookedHosts()
		if s.policy.Order != nil {
			s.serveInOrder()
		} else {
			s.serveByERP()
		}
		s.bookAsking()
	}
	s.claimed = slices.DeleteFunc(s.claimed, func(n *Node) bool {
		from := state.Never
		for _, claim := range n.claims {
			from = min(from, claim.start)
		}
		if from != n.neededFrom {
			n.neededFrom, p.Changed = from, append(p.Changed, n)
		}
		n.listed = from != state.Never
		return !n.listed
	})
	return p
}

// start commits an option whose hosts are all ready.
func (s *Scheduler) start(e *entry, choice *option, reason state.Reason) {
	reason.Runtime, reason.Energy = protocol.Duration(choice.runtime), choice.energy
	reason.Basis, reason.Hosts = e.prediction.Runs, s.census(e)
	reason.Neighbours = s.neighbours(e, choice)
	place := &state.Place{
		Job: e.job.ID, First: s.NextAttempts(choice.tasks()), Platform: choice.platform,
		Shares: make([]state.Share, len(choice.shares)), Reason: reason, Replica: e.replica.task,
	}
	for i, share := range choice.shares {
		n, held := share.node, e.holds(share)
		place.Shares[i] = state.Share{Host: n.Host.Name, Tasks: share.tasks}
		s.ledger.spend(n, e.each.CPU*protocol.CPU(share.tasks))
		s.open -= min(held.CPU, n.free.CPU)
		n.free, n.stays, n.stale = n.free.Minus(held), append(n.stays, stay{end: choice.end(), held: held}), true
		s.unshelve(n)
		s.noteChange(n)
		if len(e.job.Spec.Ports) > 0 { // the next round can tell which of its other ports are free
			n.portsGiven, s.stale = s.round, true
		}
		s.plan.Used = append(s.plan.Used, n)
	}
	s.spendQuota(e, choice)
	s.plan.Places = append(s.plan.Places, place)
}

// reserve claims an option's hosts from a time on. If it waits for nothing but sleeping hosts, they are woken.
func (s *Scheduler) reserve(e *entry, choice *option, from state.Time) {
	if e.wait.round == s.round && e.firstWait.round != s.round {
		e.firstWait = e.wait
	}
	e.wait = wait{round: s.round, cause: forRoom, until: choice.start, node: choice.shares[0].node}
	free := !slices.ContainsFunc(choice.shares, func(share share) bool {
		return e.slots(share.node.free, share.node) < share.tasks
	})
	for _, share := range choice.shares {
		n := share.node
		held := e.holds(share)
		if e.crowds {
			held.GPUs = n.Host.Facts.Capacity.GPUs
		}
		s.claim(n, claim{start: from, end: choice.end(), held: held})
		if !free {
			continue
		}
		s.ledger.spend(n, e.each.CPU*protocol.CPU(share.tasks))
		if n.offer.Availability != Ready && (e.wait.cause != forHost || n.from > e.wait.node.from) {
			e.wait.cause, e.wait.node = forHost, n
		}
		if n.offer.Availability != Ready {
			s.search.awaited = n
		}
		if n.offer.Availability == Asleep {
			s.wakeFor(e, n, choice.start)
		}
	}
}

func (s *Scheduler) claim(n *Node, c claim) {
	if n.claims = append(n.claims, c); !n.listed {
		n.listed, s.claimed = true, append(s.claimed, n)
	}
}

// wakeFor asks for a host in time for a start, but no earlier than a boot and a half before it.
func (s *Scheduler) wakeFor(e *entry, n *Node, start state.Time) {
	if at := wakeTime(n, start); at > s.now {
		s.plan.Again = min(s.plan.Again, at)
	} else if n.woken != s.round {
		n.woken, s.plan.Wakes = s.round, append(s.plan.Wakes, Wake{Node: n, Job: e.job.ID})
	}
}

func wakeTime(n *Node, start state.Time) state.Time {
	boot := n.Host.Model().Boot.Time.Std()
	return start.Add(-boot - boot/2 - time.Second)
}
