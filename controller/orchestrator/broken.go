package orchestrator

import (
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// A broken host empties itself faster than any other, so it attracts the whole queue. A broken script looks the same,
// and must not drain a good host. So a host that fails task after task at once is first only shunned, and is drained
// when the same work succeeds elsewhere.
const (
	atOnce = 2 * time.Second
	// faultsToDrain counts starts that the agent itself blames on the host.
	faultsToDrain  = 2
	failuresToShun = 4
	shunFor        = 10 * time.Minute
)

// streak is a host's run of tasks that failed at once.
type streak struct {
	failures, faults int
	last             protocol.AttemptID
	work             kind
	shunnedUntil     state.Time
}

type kind struct {
	owner protocol.UserName
	name  string
}

// Ended says that an attempt's result is about to be committed.
func (o *Orchestrator) Ended(h *Host, attempt *state.Attempt, result *protocol.Result) {
	o.forgetUsage(attempt)
	job := attempt.Job()
	work := kind{owner: job.Owner, name: job.Spec.Name}
	quick := result.Runtime.Std() < atOnce && attempt.Stop == ""
	switch {
	case h.streak.last == attempt.ID || job.Spec.Maintenance || !attempt.Current():
	case result.Succeeded():
		h.streak = streak{}
		o.judge(h, work, true)
	case result.Outcome == protocol.HostFault:
		h.streak.last = attempt.ID
		if h.streak.faults++; h.streak.faults >= faultsToDrain {
			o.drain(h, "it cannot start tasks: "+result.Message)
		}
	case quick && (result.Outcome == protocol.Exited || result.Outcome == protocol.NotStarted):
		h.streak.rearm(work, o.now)
		o.judge(h, work, false)
		h.streak.failures, h.streak.last, h.streak.work = h.streak.failures+1, attempt.ID, work
		if h.streak.failures == failuresToShun && o.scheduler.Queued() > 0 {
			h.streak.shunnedUntil, o.suspects = o.now.Add(shunFor), append(o.suspects, h)
		} else if h.streak.failures == failuresToShun {
			h.streak.failures--
		}
	}
}

// rearm lets the next failure count again, once a host has been shunned without a verdict or fails at other work than
// it was acquitted of.
func (s *streak) rearm(work kind, now state.Time) {
	switch {
	case s.shunnedUntil != 0 && now >= s.shunnedUntil:
		s.failures, s.shunnedUntil = failuresToShun-1, 0
	case s.shunnedUntil == 0 && s.failures >= failuresToShun && s.work != work:
		s.failures = 0
	}
}

// judge settles the cases of the shunned hosts that failed at this work, now that another host has tried it.
func (o *Orchestrator) judge(other *Host, work kind, succeeded bool) {
	o.suspects = slices.DeleteFunc(o.suspects, func(h *Host) bool {
		if o.now >= h.streak.shunnedUntil {
			return true
		}
		if h == other || h.streak.work != work {
			return false
		}
		if succeeded {
			o.drain(h, fmt.Sprintf("%d tasks in a row failed on it at once, and the same work succeeds on %s",
				h.streak.failures, other.Name))
		} else {
			// The work is at fault. Counting on past the limit keeps both hosts from being shunned for it again.
			h.streak.shunnedUntil, other.streak.failures = 0, failuresToShun
		}
		o.touch(h)
		return true
	})
}

func (o *Orchestrator) drain(h *Host, cause string) {
	if h.streak = (streak{}); h.Drain == "" {
		o.propose(h, &state.Drain{Host: h.Name, Cause: cause})
	}
}

func (o *Orchestrator) shunned(h *Host) bool { return !o.reached(h, h.streak.shunnedUntil) }
