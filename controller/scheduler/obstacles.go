package scheduler

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/controller/scheduler/feasibility"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// supply counts the tasks of a job that the hosts could take. Each count meets the conditions of those before it.
type supply struct {
	// eligible is on the eligible hosts if they were empty, inTime on those whose maintenance is far enough off, and
	// portsFree where no other task has the job's ports.
	eligible, inTime, portsFree int
	// free is in the room that no task holds, besideGPUs without the cores kept for GPUs, and healthy on hosts that are
	// not deprioritised.
	free, besideGPUs, healthy int
	// closes is the first maintenance that the job would run into, and failing a deprioritised host with room.
	closes  state.Time
	failing *Node
}

func (x *explainer) supplyFor(r *feasibility.Requirements) supply {
	have := supply{closes: state.Never}
	for _, n := range x.fleet.Nodes {
		if !r.Eligible(n) {
			continue
		}
		ifEmpty := r.SlotsIfEmpty(n)
		have.eligible += ifEmpty
		if !r.AvoidsMaintenance(n, x.round.Now) {
			have.closes = min(have.closes, n.Offer.Closes)
			continue
		}
		have.inTime += ifEmpty
		if r.PortTaken(n) {
			continue
		}
		room := x.fleet.FreeNow(n)
		slots := r.Slots(room, n)
		have.portsFree += ifEmpty
		have.free += r.SlotsWithKeptCores(room, n)
		have.besideGPUs += slots
		if !n.Offer.Deprioritised {
			have.healthy += slots
		} else if slots > 0 {
			have.failing = n
		}
	}
	return have
}

// explainUnclaimed is for a queued job for which the latest round claimed no room. Of several obstacles it names the
// one that is likely to last longest.
func (x *explainer) explainUnclaimed(j *queuedJob, now state.Time) protocol.WaitReason {
	have, need, job := x.supplyFor(&j.needs), j.needs.Tasks, j.job
	ahead := "with " + english.Plural(x.queue.ahead(j), "job", "") + " ahead of it"
	forRoom := func(code protocol.WaitCode, detail string) protocol.WaitReason {
		return because(code, fmt.Sprintf("waiting for %s, %s%s", x.neededRoom(j), ahead, detail))
	}
	overQuota := x.state.Allowance(job, state.Holding{}) < need
	switch {
	case have.eligible < need:
		return missingHosts(x.fleet, &j.needs)
	case overQuota && job.OwnersAccount().Tasks == 0:
		return because(protocol.WaitQuota,
			fmt.Sprintf("waiting for a higher quota: it needs more at once than %s may now hold", job.Owner))
	case overQuota:
		return because(protocol.WaitQuota,
			fmt.Sprintf("waiting at the quota of %s, who holds %v", job.Owner, job.OwnersAccount().Held))
	case have.inTime < need:
		return because(protocol.WaitMaintenance, "waiting until after the maintenance that begins in "+
			timeUntil(have.closes, now)+"; with a shorter time limit it could start before")
	case have.portsFree < need:
		return because(protocol.WaitPorts, "waiting for a host on which its ports are free")
	case have.free < need:
		return forRoom(protocol.WaitResources, x.withheldRoom(j))
	case have.besideGPUs < need:
		return forRoom(protocol.WaitGPUCores, "; the free cores are kept for unused GPUs")
	case len(x.round.plan.Places) == 0 && x.quotas.allowed(j) == 0: // committed placements would count twice
		return because(protocol.WaitQuota,
			fmt.Sprintf("waiting at the quota of %s, whose earlier jobs have claimed the rest of it", job.Owner))
	case j.refusedIn == 0:
		return because(protocol.WaitScheduler, "waiting for the scheduler to reach it, "+ahead)
	case j.cause == feasibility.OverBudget:
		return because(protocol.WaitBudget, overBudget)
	case j.cause == feasibility.TooManyBoots:
		return because(protocol.WaitBoots, "waiting for hosts to boot, "+ahead)
	case have.healthy < need:
		return forRoom(protocol.WaitFailingHost,
			fmt.Sprintf("; %s has room, but tasks have been failing there", have.failing.Host.Name))
	default:
		return forRoom(protocol.WaitPriority, "; the free room is kept for jobs that it would delay")
	}
}

// neededRoom says what must come free, and where if the job may not use every host.
func (x *explainer) neededRoom(j *queuedJob) string {
	what, alone := j.each.Times(j.needs.Tasks), ""
	if j.job.Spec.Exclusive {
		alone = ", with no other work beside it"
	}
	var last *Node
	matching := 0
	for _, n := range x.fleet.Nodes {
		if j.needs.Matches(n) && j.needs.SlotsIfEmpty(n) > 0 {
			last, matching = n, matching+1
		}
	}
	switch {
	case matching == len(x.fleet.Nodes) || last == nil:
		return fmt.Sprintf("%v to come free%s", what, alone)
	case matching == 1:
		return fmt.Sprintf("%v to come free on %s%s", what, last.Host.Name, alone)
	default:
		return fmt.Sprintf("%v to come free on the %d hosts that suit it%s", what, matching, alone)
	}
}

// withheldRoom returns a clause about a host that seems to have room for a job and why it is not used, or "".
func (x *explainer) withheldRoom(j *queuedJob) string {
	r := &j.needs
	for _, n := range x.fleet.Nodes {
		switch {
		case !r.Matches(n) || n.Host.Free().Holds(r.Each) == 0:
		case !r.Eligible(n):
			return fmt.Sprintf("; %s has room, but %s", n.Host.Name, r.WhyIneligible(n))
		case !r.AvoidsMaintenance(n, x.round.Now):
			return fmt.Sprintf("; %s has room, but its maintenance begins too soon", n.Host.Name)
		case r.PortTaken(n):
			return fmt.Sprintf("; %s has room, but its ports are taken there", n.Host.Name)
		case x.fleet.FreeNow(n).Holds(r.Each) == 0 && n.Offer.Foreign != protocol.Resources{}:
			return fmt.Sprintf("; on %s, load that is not Hepor's takes %v", n.Host.Name, n.Offer.Foreign)
		}
	}
	return ""
}

// missingHosts says why the eligible hosts could not hold a job even if they were empty. It is zero if they could.
func missingHosts(f *fleet.Fleet, r *feasibility.Requirements) protocol.WaitReason {
	need := r.Tasks
	var ineligible []*Node
	for _, n := range f.Nodes {
		switch slots := r.SlotsIfEmpty(n); {
		case r.Eligible(n):
			need -= slots
			if need <= 0 {
				return protocol.WaitReason{}
			}
		case slots > 0 && r.Matches(n):
			ineligible = append(ineligible, n)
		}
	}
	if len(ineligible) == 0 {
		return because(protocol.WaitNoHosts, "the hosts that could fit it have been removed or changed")
	}
	first, which := ineligible[0], ""
	if len(ineligible) > 1 {
		which = fmt.Sprintf("one of %d unavailable hosts, such as ", len(ineligible))
	}
	return because(protocol.WaitHostUnavailable,
		fmt.Sprintf("waiting for %s%s: %s", which, first.Host.Name, r.WhyIneligible(first)))
}
