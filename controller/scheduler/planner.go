package scheduler

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/budget"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// option is one way to run tasks of a job. It is none if it has no shares.
type option struct {
	start    state.Time
	platform protocol.Platform
	shares   []share
	// runtime is the expected one, and span the one for which room is reserved.
	runtime, span time.Duration
	energy        protocol.Joules
	score         float64
}

// share is one host's part of an option.
type share struct {
	node  *Node
	tasks int
}

func (o *option) exists() bool { return len(o.shares) > 0 }

// end is always after the start, or the option's room would count as free again at once.
func (o *option) end() state.Time { return o.start.Add(max(o.span, 1)) }

func (o *option) tasks() (count int) {
	for _, share := range o.shares {
		count += share.tasks
	}
	return count
}

// planner writes the options that a round has chosen into its plan, and takes them out of the hosts' room, the budgets
// and the quotas. It chooses nothing.
type planner struct {
	state  *state.State
	round  *round
	fleet  *fleet.Fleet
	ledger *budget.Ledger
	quotas *quotas

	lastAttempt protocol.AttemptID
}

func (p *planner) nextAttempts(count int) protocol.AttemptID {
	first := max(p.lastAttempt, p.state.LastAttempt) + 1
	p.lastAttempt = first + protocol.AttemptID(count) - 1
	return first
}

// uncommitted reports whether the latest round's placements, and so their watts, are not in the state yet.
func (p *planner) uncommitted() bool {
	return slices.ContainsFunc(p.round.plan.Places, func(place *state.Place) bool {
		return p.state.Jobs[place.Job] != nil && place.First > p.state.LastAttempt
	})
}

// full reports whether the plan has as many placements as it may, and if so asks for another round.
func (p *planner) full() bool {
	full := len(p.round.plan.Places) >= maxStarted
	p.round.stale = p.round.stale || full
	return full
}

// start proposes an option whose hosts are all ready. It completes the reason with the option's figures.
func (p *planner) start(j *queuedJob, choice *option, reason state.Reason) {
	r := p.round
	reason.Runtime, reason.Energy, reason.Basis = protocol.Duration(choice.runtime), choice.energy, j.Prediction.Runs
	place := &state.Place{
		Job: j.job.ID, First: p.nextAttempts(choice.tasks()), Platform: choice.platform,
		Shares: make([]state.Share, len(choice.shares)), Reason: reason, Replica: j.replica.task,
	}
	for i, share := range choice.shares {
		n, held := share.node, j.needs.Held(share.node, share.tasks)
		place.Shares[i] = state.Share{Host: n.Host.Name, Tasks: share.tasks}
		p.ledger.Spend(n, j.needs.CPU(share.tasks))
		r.openCPU -= min(held.CPU, n.Free().CPU)
		p.fleet.Occupy(n, held, choice.end())
		if len(j.job.Spec.Ports) > 0 { // the next round can tell which of the host's other ports are free
			n.MarkPortsGiven()
			r.stale = true
		}
		r.plan.Used = append(r.plan.Used, n)
	}
	p.quotas.spend(j, choice)
	r.plan.Places = append(r.plan.Places, place)
}

// reserve claims an option's hosts from a time until its end, and sets the job's wait. If the room is free already, so
// that the job waits only for hosts to come up, its watts are spent and the sleeping hosts are woken.
func (p *planner) reserve(j *queuedJob, choice *option, from state.Time) {
	r := p.round
	if j.wait.round == r.Round && j.firstWait.round != r.Round {
		j.firstWait = j.wait
	}
	j.wait = wait{round: r.Round, code: protocol.WaitReserved, until: choice.start, node: choice.shares[0].node}
	free := !slices.ContainsFunc(choice.shares, func(share share) bool {
		return j.needs.Slots(share.node.Free(), share.node) < share.tasks
	})
	for _, share := range choice.shares {
		n, held := share.node, j.needs.Held(share.node, share.tasks)
		if j.needs.UsesKeptCores { // GPU jobs would otherwise go on taking those cores
			held.GPUs = n.Host.Facts.Capacity.GPUs
		}
		p.fleet.Claim(n, fleet.Claim{Start: from, End: choice.end(), Held: held})
		if !free {
			continue
		}
		p.ledger.Spend(n, j.needs.CPU(share.tasks))
		if n.Offer.Availability == Ready {
			continue
		}
		if j.wait.code != protocol.WaitHostWaking || n.From > j.wait.node.From {
			j.wait.code, j.wait.node = protocol.WaitHostWaking, n
		}
		r.awaited = n
		if n.Offer.Availability == Asleep {
			p.wake(n, j, choice.start)
		}
	}
}

// wake asks for a sleeping host if its wakeTime has come, and otherwise for a round at that time.
func (p *planner) wake(n *Node, j *queuedJob, start state.Time) {
	if at := wakeTime(n, start); at > p.round.Now {
		p.round.againAt(at)
	} else if !n.Woken() {
		n.MarkWoken()
		p.round.plan.Wakes = append(p.round.plan.Wakes, Wake{Node: n, Job: j.job.ID})
	}
}

// wakeTime returns when to wake a host for a start. It allows for a boot that takes half as long again as usual.
func wakeTime(n *Node, start state.Time) state.Time {
	boot := n.BootTime()
	return start.Add(-boot - boot/2 - time.Second)
}
