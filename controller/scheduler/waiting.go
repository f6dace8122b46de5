package scheduler

import (
	"fmt"

	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// explainer says why a job waits, from what the latest round recorded and from the present state. It changes nothing.
type explainer struct {
	state  *state.State
	round  *round
	fleet  *fleet.Fleet
	queue  *jobQueue
	quotas *quotas
}

const overBudget = "waiting for room in the watt budget"

func because(code protocol.WaitCode, text string) protocol.WaitReason {
	return protocol.WaitReason{Waiting: text, WaitingCode: code}
}

// timeUntil puts the time that is left into words.
func timeUntil(at, now state.Time) string { return "about " + protocol.Duration(at.Sub(now)).About() }

// explain takes a job with pending tasks.
func (x *explainer) explain(j *queuedJob, now state.Time) protocol.WaitReason {
	switch job := j.job; {
	case job.Revoked != "":
		return because(protocol.WaitRevoked, "held, because "+job.Revoked.Words(job.Owner))
	case j.slot != nil && job.HeldBy == "":
		return explainBooked(j, now)
	case j.requested && job.HeldBy == "":
		return because(protocol.WaitContract, "waiting for a contract")
	case !j.queued:
		return x.explainUnqueued(j, now)
	}
	if reason := explainBackoff(j.job, now); reason.WaitingCode != "" {
		return reason
	}
	if j.wait.round != x.round.Round || x.round.Round == 0 {
		return x.explainUnclaimed(j, now)
	}
	next := j.wait
	if j.firstWait.round == x.round.Round {
		next = j.firstWait
	}
	reason := x.explainClaim(j, next, now)
	if next.node != nil {
		reason.WaitingHost = next.node.Host.Name
	}
	return reason
}

func (x *explainer) explainClaim(j *queuedJob, w wait, now state.Time) protocol.WaitReason {
	left := timeUntil(w.until, now)
	if w.until <= now.Add(fleet.MinWait) {
		left = "a moment"
	}
	switch n := w.node; {
	case w.code == protocol.WaitBudget:
		return because(w.code, overBudget)
	case w.code == protocol.WaitCheaperHost:
		return because(w.code,
			fmt.Sprintf("waiting %s for %s, which costs less energy than starting elsewhere", left, n.Host.Name))
	case w.code == protocol.WaitReserved:
		return because(w.code, fmt.Sprintf("waiting for %s, in %s%s", x.neededRoom(j), left, x.withheldRoom(j)))
	case n.Host.Power == protocol.PowerStopping:
		return because(protocol.WaitHostStopping, fmt.Sprintf("waking %s once it is off, %s", n.Host.Name, left))
	case n.Host.Power == protocol.PowerOn:
		return because(protocol.WaitHostStarting, fmt.Sprintf("waiting for %s to be ready, %s", n.Host.Name, left))
	default:
		return because(protocol.WaitHostWaking, fmt.Sprintf("waking %s, %s", n.Host.Name, left))
	}
}

func explainBooked(j *queuedJob, now state.Time) protocol.WaitReason {
	reason := because(protocol.WaitBooked, "booked on "+j.slot.Where()+", and about to start")
	if j.slot.Start.Sub(now) > fleet.MinWait {
		reason.Waiting = fmt.Sprintf("booked on %s, to start in %s", j.slot.Where(), timeUntil(j.slot.Start, now))
	}
	if change := j.job.Contract.Change; change != "" {
		reason.Waiting += "; it was placed again, since " + change
	}
	if len(j.slot.Seats) > 0 {
		reason.WaitingHost = j.slot.Seats[0].Host
	}
	return reason
}

// explainUnqueued says what keeps a job's pending tasks out of the queue.
func (x *explainer) explainUnqueued(j *queuedJob, now state.Time) protocol.WaitReason {
	switch job := j.job; {
	case job.HeldBy != "":
		return because(protocol.WaitHeld,
			fmt.Sprintf(`held by %s; "hepor update %d --hold=false" releases it`, job.HeldBy, job.ID))
	case job.BlockingDependency() != nil && job.BlockingDependency().Kind == protocol.Singleton:
		return because(protocol.WaitSingleton,
			fmt.Sprintf("waiting for job %d, which has the same name, to end", job.BlockingDependency().Job))
	case job.BlockingDependency() != nil:
		return because(protocol.WaitDependency,
			fmt.Sprintf("waiting for its dependency %v", job.BlockingDependency().Dependency))
	case job.BlockedTasks == job.Waiting:
		return because(protocol.WaitDependency,
			fmt.Sprintf("waiting for the corresponding tasks of job %d", job.Awaits[0].Job))
	case job.Startable() == 0:
		return because(protocol.WaitArrayLimit,
			fmt.Sprintf("waiting at its array's limit of %d at once", job.Spec.Array.Limit()))
	case j.notBegun:
		return because(protocol.WaitBeginTime, "waiting for its earliest start, in "+timeUntil(beginTime(x.state, job), now))
	default:
		return because(protocol.WaitGangStopping, "waiting for the rest of its gang to stop, to start again together")
	}
}

// explainBackoff says when a service's next replica starts again if all that wait have failed, and is otherwise zero.
func explainBackoff(job *state.Job, now state.Time) protocol.WaitReason {
	if job.Service == nil {
		return protocol.WaitReason{}
	}
	next, first := -1, state.Never
	for i := range job.Tasks {
		if job.Tasks[i].State == protocol.Pending && restartAt(job, i) < first {
			next, first = i, restartAt(job, i)
		}
	}
	if next < 0 || first <= now {
		return protocol.WaitReason{}
	}
	return because(protocol.WaitBackoff, fmt.Sprintf("replica %d %s; it starts again in %s",
		next, job.Service.Replicas[next].LastFailure, timeUntil(first, now)))
}
