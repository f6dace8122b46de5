package scheduler

import (
	"fmt"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// wait is what a round found a job to be waiting for. It is put into words only when somebody asks.
type wait struct {
	round uint64
	cause cause
	until state.Time
	node  *Node
}

type cause int

const (
	forRoom cause = iota
	// forHost has its room, on a host that is not ready yet.
	forHost
	// forFrugal could start sooner, at a higher ERP.
	forFrugal
	forBudget
	// forBoots has no claim, since so many jobs ahead wait for hosts that are booting.
	forBoots
	// forPace has room by the clocks of the hosts, and not on one platform or at the pace that was learnt for it.
	forPace
)

// refusal is the last round that could not serve a job, and why. refusedIn is 0 once one has.
type refusal struct {
	refusedIn uint64
	cause     cause
}

// Waiting says why a job's pending tasks have not started, as of a time. It is empty if there are none.
func (s *Scheduler) Waiting(job *state.Job, now state.Time) protocol.WaitReason {
	e := s.entries[job.ID]
	switch {
	case e == nil || job.Waiting == 0:
		return protocol.WaitReason{}
	case job.Revoked != "":
		return because(protocol.WaitRevoked, "held, because "+job.Revoked.Words(job.Owner))
	case (e.asking || e.slot != nil) && job.HeldBy == "":
		return e.awaitingSlot(now)
	case !e.queued:
		return s.gated(e, now)
	}
	if cause := backingOff(job, now); cause.Waiting != "" {
		return cause
	}
	if e.wait.round != s.round || s.round == 0 {
		return s.unclaimed(e, now)
	}
	next := e.wait
	if e.firstWait.round == s.round {
		next = e.firstWait
	}
	about := "about " + protocol.Duration(next.until.Sub(now)).About()
	if next.until <= now.Add(overdue) {
		about = "a moment"
	}
	switch n := next.node; {
	case next.cause == forBudget:
		return because(protocol.WaitBudget, overBudget)
	case next.cause == forFrugal:
		return becauseOn(next.node, protocol.WaitCheaperHost,
			fmt.Sprintf("waiting %s for %s, which costs less energy than starting elsewhere", about, n.Host.Name))
	case next.cause == forRoom:
		return becauseOn(next.node, protocol.WaitReserved,
			fmt.Sprintf("waiting for %s, in %s%s", s.wanted(e), about, s.withheld(e)))
	case n.Host.Power == protocol.PowerStopping:
		return becauseOn(next.node, protocol.WaitHostStopping,
			fmt.Sprintf("waking %s once it is off, %s", n.Host.Name, about))
	case n.Host.Power == protocol.PowerOn:
		return becauseOn(next.node, protocol.WaitHostStarting,
			fmt.Sprintf("waiting for %s to be ready, %s", n.Host.Name, about))
	default:
		return becauseOn(next.node, protocol.WaitHostWaking,
			fmt.Sprintf("waking %s, %s", n.Host.Name, about))
	}
}

func (s *Scheduler) census(e *entry) (census state.Census) {
	if s.search.short {
		return state.Census{Weighed: len(s.search.nodes), Passed: len(s.nodes) - len(s.search.nodes)}
	}
	for _, n := range s.nodes {
		switch {
		case !n.Host.Suits(&e.job.Spec) || n.Host.Facts.Capacity.Holds(e.each) == 0:
			census.Unsuited++
		case !e.suits(n):
			census.Unavailable++
		case e.slots(n.free, n) == 0:
			census.Full++
		default:
			census.Weighed++
		}
	}
	return census
}

func because(code protocol.WaitCode, text string) protocol.WaitReason {
	return protocol.WaitReason{Waiting: text, WaitingCode: code}
}

func becauseOn(n *Node, code protocol.WaitCode, text string) protocol.WaitReason {
	reason := because(code, text)
	if n != nil {
		reason.WaitingHost = n.Host.Name
	}
	return reason
}
