package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/internal/engine/state"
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
)

// Waiting says why a job's pending tasks have not started, as of a time. It is empty if there are none.
func (s *Scheduler) Waiting(job *state.Job, now state.Time) string {
	e := s.entries[job.ID]
	switch {
	case e == nil || job.Waiting == 0:
		return ""
	case (e.asking || e.slot != nil) && job.HeldBy == "":
		return e.awaitingSlot(now)
	case !e.queued:
		return s.gated(e, now)
	}
	if cause := cmp.Or(backingOff(job, now), s.impossible(e), s.barredByRule(e, now)); cause != "" {
		return cause
	}
	if len(job.Spec.Ports) > 0 && !slices.ContainsFunc(s.nodes, func(n *Node) bool { return s.offered(e, n) }) {
		return "waiting for a host on which its ports are free"
	}
	if e.wait.round != s.round {
		at := slices.Index(s.line, e)
		if at < 0 {
			at = len(s.queue) - 1
		}
		ahead := english.Plural(at, "job", "")
		return fmt.Sprintf("waiting for %v to come free, with %s ahead of it%s", e.wanted(), ahead, s.withheld(e))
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
		return "waiting for room in the watt budget"
	case next.cause == forFrugal:
		return fmt.Sprintf("waiting %s for %s, which costs less energy than starting elsewhere", about, n.Host.Name)
	case next.cause == forRoom:
		return fmt.Sprintf("waiting for %v to come free, in %s%s", e.wanted(), about, s.withheld(e))
	case n.Host.Power == protocol.PowerStopping:
		return fmt.Sprintf("waking %s once it is off, %s", n.Host.Name, about)
	case n.Host.Power == protocol.PowerOn:
		return fmt.Sprintf("waiting for %s to be ready, %s", n.Host.Name, about)
	default:
		return fmt.Sprintf("waking %s, %s", n.Host.Name, about)
	}
}

func (e *entry) wanted() protocol.Resources { return e.each.Times(e.need(e.job.Waiting)) }

// withheld names a host that would suit a job but is barred or taken up by foreign load, or returns "".
func (s *Scheduler) withheld(e *entry) string {
	for _, n := range s.nodes {
		switch {
		case !n.Host.Suits(&e.job.Spec) || n.Host.Free().Holds(e.each) == 0:
		case !e.suits(n):
			return fmt.Sprintf("; %s has room, but %s", n.Host.Name, n.offer.Barred)
		case s.freeOn(n).Holds(e.each) == 0 && n.offer.Foreign != protocol.Resources{}:
			return fmt.Sprintf("; on %s, load that is not Hepor's takes %v", n.Host.Name, n.offer.Foreign)
		}
	}
	return ""
}

// impossible says what keeps a job from the hosts that it needs, however long others take, or returns "".
func (s *Scheduler) impossible(e *entry) string {
	need := e.need(e.job.Waiting)
	var barred []*Node
	for _, n := range s.nodes {
		switch fit := n.Host.Facts.Capacity.Holds(e.each); {
		case e.suits(n):
			if need -= fit; need <= 0 {
				return ""
			}
		case fit > 0 && n.Host.Suits(&e.job.Spec):
			barred = append(barred, n)
		}
	}
	switch len(barred) {
	case 0:
		return "the hosts that could fit it have been removed"
	case 1:
		return fmt.Sprintf("waiting for %s: %s", barred[0].Host.Name, barred[0].offer.Barred)
	default:
		return fmt.Sprintf("waiting for one of %d unavailable hosts, such as %s: %s",
			len(barred), barred[0].Host.Name, barred[0].offer.Barred)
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
