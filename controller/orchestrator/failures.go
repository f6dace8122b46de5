package orchestrator

import (
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// failureDetector finds broken hosts. A host that fails every task at once has free room sooner than any other, so it
// would take the whole queue. A broken script looks the same, though, and must not drain a good host. So such a host
// is first only deprioritised, and is drained when the same work succeeds on another.
type failureDetector struct {
	// suspects are the hosts that are deprioritised, and for which no other host has tried the work yet.
	suspects []*Host
}

// failureStreak is a host's failures since its last success.
type failureStreak struct {
	// failures counts tasks that failed quickly, and faults those that the agent could not start.
	failures, faults int
	// last is the last attempt that was counted, since an agent repeats a result until it is acknowledged.
	last               protocol.AttemptID
	work               workKind
	deprioritisedUntil state.Time
}

// workKind is the same for the jobs that probably run the same program.
type workKind struct {
	owner protocol.UserName
	name  string
}

type endedAttempt struct {
	id   protocol.AttemptID
	work workKind
	// stopped is set if Hepor asked for the end.
	stopped bool
	result  *protocol.Result
}

// Deprioritised reports whether the host gets only work that no other host could take.
func (s *failureStreak) Deprioritised(now state.Time) bool { return now < s.deprioritisedUntil }

// record takes in the end of an attempt. A host is deprioritised only while jobs are queued that could test it.
func (d *failureDetector) record(h *Host, ended endedAttempt, queued bool, now state.Time) {
	streak, result := &h.streak, ended.result
	quick := result.Runtime.Std() < quickFailure && !ended.stopped
	switch {
	case streak.last == ended.id:
	case result.Succeeded():
		*streak = failureStreak{}
		d.resolve(h, ended.work, true, now)
	case result.Outcome == protocol.HostFault:
		streak.last, streak.faults = ended.id, streak.faults+1
		if streak.faults >= faultsToDrain {
			drainBroken(h, "it cannot start tasks: "+result.Message)
		}
	case quick && (result.Outcome == protocol.Exited || result.Outcome == protocol.NotStarted):
		streak.rearm(ended.work, now)
		d.resolve(h, ended.work, false, now)
		streak.failures, streak.last, streak.work = streak.failures+1, ended.id, ended.work
		if streak.failures == failuresToDeprioritise && queued {
			streak.deprioritisedUntil, d.suspects = now.Add(deprioritiseFor), append(d.suspects, h)
		} else if streak.failures == failuresToDeprioritise {
			streak.failures--
		}
	}
}

// rearm lets failures deprioritise the host again: when its last period ended without any other host trying the work,
// or when it fails at other work than that which turned out to be at fault.
func (s *failureStreak) rearm(work workKind, now state.Time) {
	switch {
	case s.deprioritisedUntil != 0 && now >= s.deprioritisedUntil:
		s.failures, s.deprioritisedUntil = failuresToDeprioritise-1, 0
	case s.deprioritisedUntil == 0 && s.failures >= failuresToDeprioritise && s.work != work:
		s.failures = 0
	}
}

// resolve drains or clears the suspects that failed at some work, now that another host has tried it.
func (d *failureDetector) resolve(other *Host, work workKind, succeeded bool, now state.Time) {
	d.suspects = slices.DeleteFunc(d.suspects, func(h *Host) bool {
		if !h.streak.Deprioritised(now) {
			return true
		}
		if h == other || h.streak.work != work {
			return false
		}
		if succeeded {
			drainBroken(h, fmt.Sprintf("%d tasks in a row failed on it at once, and the same work succeeds on %s",
				h.streak.failures, other.Name))
		} else {
			// The work is at fault. A host is deprioritised only when its count reaches the limit, so a count that is
			// already there keeps further failures of this work from doing that again.
			h.streak.deprioritisedUntil, other.streak.failures = 0, failuresToDeprioritise
		}
		h.Touch()
		return true
	})
}

func (d *failureDetector) remove(h *Host) {
	d.suspects = slices.DeleteFunc(d.suspects, func(other *Host) bool { return other == h })
}

func drainBroken(h *Host, cause string) {
	h.streak = failureStreak{}
	if h.Drain == "" {
		h.Propose(&state.Drain{Host: h.Name, Cause: cause})
	}
}
