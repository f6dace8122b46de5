package scheduler

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const overBudget = "waiting for room in the watt budget"

// supply counts the tasks of a job that the hosts could take. Each count meets the conditions of those before it.
type supply struct {
	// usable is on the hosts that take work if they were empty, inTime of those before their maintenance, and portsFree
	// where no other task has its ports.
	usable, inTime, portsFree int
	// free is in the room that no task holds, besideGPUs without the cores kept for GPUs, and trusted on hosts that are
	// not suspected of a fault.
	free, besideGPUs, trusted int
	// closes is the first maintenance that it would reach into, and shunned a suspected host with room.
	closes  state.Time
	shunned *Node
}

func (s *Scheduler) supply(e *entry) supply {
	have := supply{closes: state.Never}
	for _, n := range s.nodes {
		if !e.suits(n) {
			continue
		}
		fit := e.capacityOf(n)
		have.usable += fit
		if !s.clear(e, n) {
			have.closes = min(have.closes, n.offer.Closes)
			continue
		}
		have.inTime += fit
		if n.Host.PortTaken(&e.job.Spec) {
			continue
		}
		room := s.freeOn(n)
		slots := e.slots(room, n)
		have.portsFree, have.free, have.besideGPUs = have.portsFree+fit, have.free+e.fit(room, n), have.besideGPUs+slots
		if !n.offer.Deprioritised {
			have.trusted += slots
		} else if slots > 0 {
			have.shunned = n
		}
	}
	return have
}

// capacityOf returns how many tasks a host would hold if nothing else ran there.
func (e *entry) capacityOf(n *Node) int {
	tasks := n.Host.Facts.Capacity.Holds(e.each)
	if e.job.Spec.OnePerHost() {
		return min(tasks, 1)
	}
	return tasks
}

// unclaimed says what keeps a queued job from starting if the last round claimed no room for it. It names the most
// lasting obstacle.
func (s *Scheduler) unclaimed(e *entry, now state.Time) protocol.WaitReason {
	have, need, job := s.supply(e), e.need(e.job.Waiting), e.job
	ahead := "with " + english.Plural(s.ahead(e), "job", "") + " ahead of it"
	overQuota := s.state.Allowance(job, state.Holding{}) < need
	switch {
	case have.usable < need:
		return s.impossible(e)
	case overQuota && job.OwnersAccount().Tasks == 0:
		return because(protocol.WaitQuota, fmt.Sprintf("waiting for a higher quota: it needs more at once than %s may now hold", job.Owner))
	case overQuota:
		return because(protocol.WaitQuota, fmt.Sprintf("waiting at the quota of %s, who holds %v", job.Owner, job.OwnersAccount().Held))
	case have.inTime < need:
		return because(protocol.WaitMaintenance, fmt.Sprintf("waiting until after the maintenance that begins in about %s; with a shorter time limit it "+
			"could start before", protocol.Duration(have.closes.Sub(now)).About()))
	case have.portsFree < need:
		return because(protocol.WaitPorts, "waiting for a host on which its ports are free")
	case have.free < need:
		return because(protocol.WaitResources, fmt.Sprintf("waiting for %s, %s%s", s.wanted(e), ahead, s.withheld(e)))
	case have.besideGPUs < need:
		return because(protocol.WaitGPUCores, fmt.Sprintf("waiting for %s, %s; the free cores are kept for unused GPUs", s.wanted(e), ahead))
	case s.quotaClaimed(e):
		return because(protocol.WaitQuota, fmt.Sprintf("waiting at the quota of %s, whose earlier jobs have claimed the rest of it", job.Owner))
	case e.refusedIn == 0:
		return because(protocol.WaitScheduler, "waiting for the scheduler to reach it, "+ahead)
	case e.cause == forBudget:
		return because(protocol.WaitBudget, overBudget)
	case e.cause == forBoots:
		return because(protocol.WaitBoots, "waiting for hosts to boot, "+ahead)
	case have.trusted < need:
		return because(protocol.WaitFailingHost, fmt.Sprintf("waiting for %s, %s; %s has room, but tasks have been failing there",
			s.wanted(e), ahead, have.shunned.Host.Name))
	default:
		return because(protocol.WaitPriority, fmt.Sprintf("waiting for %s, %s; the free room is kept for jobs that it would delay", s.wanted(e), ahead))
	}
}

// quotaClaimed reports whether jobs that wait with a claim leave a job too little of its owner's quota.
func (s *Scheduler) quotaClaimed(e *entry) bool {
	return len(s.plan.Places) == 0 && s.allowed(e) == 0
}

// wanted says what must come free, and where if the job may not use every host.
func (s *Scheduler) wanted(e *entry) string {
	what, alone := e.each.Times(e.need(e.job.Waiting)), ""
	if e.job.Spec.Exclusive {
		alone = ", with no other work beside it"
	}
	var last *Node
	suited := 0
	for _, n := range s.nodes {
		if n.Host.Suits(&e.job.Spec) && e.capacityOf(n) > 0 {
			last, suited = n, suited+1
		}
	}
	switch {
	case suited == len(s.nodes) || last == nil:
		return fmt.Sprintf("%v to come free%s", what, alone)
	case suited == 1:
		return fmt.Sprintf("%v to come free on %s%s", what, last.Host.Name, alone)
	default:
		return fmt.Sprintf("%v to come free on the %d hosts that suit it%s", what, suited, alone)
	}
}

// withheld names a host that would suit a job but is barred, due for maintenance or taken up by foreign load, or
// returns "".
func (s *Scheduler) withheld(e *entry) string {
	for _, n := range s.nodes {
		switch {
		case !n.Host.Suits(&e.job.Spec) || n.Host.Free().Holds(e.each) == 0:
		case !e.suits(n):
			return fmt.Sprintf("; %s has room, but %s", n.Host.Name, e.barredFrom(n))
		case !s.clear(e, n):
			return fmt.Sprintf("; %s has room, but its maintenance begins too soon", n.Host.Name)
		case n.Host.PortTaken(&e.job.Spec):
			return fmt.Sprintf("; %s has room, but its ports are taken there", n.Host.Name)
		case s.freeOn(n).Holds(e.each) == 0 && n.offer.Foreign != protocol.Resources{}:
			return fmt.Sprintf("; on %s, load that is not Hepor's takes %v", n.Host.Name, n.offer.Foreign)
		}
	}
	return ""
}

// impossible says what keeps a job from the hosts that it needs, however long others take, or returns "".
func (s *Scheduler) impossible(e *entry) protocol.WaitReason {
	need := e.need(e.job.Waiting)
	var barred []*Node
	for _, n := range s.nodes {
		switch fit := e.capacityOf(n); {
		case e.suits(n):
			if need -= fit; need <= 0 {
				return protocol.WaitReason{}
			}
		case fit > 0 && n.Host.Suits(&e.job.Spec):
			barred = append(barred, n)
		}
	}
	switch len(barred) {
	case 0:
		return because(protocol.WaitNoHosts, "the hosts that could fit it have been removed or changed")
	case 1:
		return because(protocol.WaitHostUnavailable, fmt.Sprintf("waiting for %s: %s", barred[0].Host.Name, e.barredFrom(barred[0])))
	default:
		return because(protocol.WaitHostUnavailable, fmt.Sprintf("waiting for one of %d unavailable hosts, such as %s: %s",
			len(barred), barred[0].Host.Name, e.barredFrom(barred[0])))
	}
}
