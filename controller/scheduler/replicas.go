package scheduler

import (
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// serviceSpan is the time over which a replica's cost is reckoned, and for which it is always expected to go on.
	serviceSpan = 24 * time.Hour
	// A replica that has failed waits firstBackOff, and twice as long after each further failure in a row.
	firstBackOff = time.Second
	maxBackOff   = 5 * time.Minute
)

// replica is the one of a service's tasks that is being served.
type replica struct {
	task int
	// only, if set, is the one host that it is offered.
	only *Node
}

// restartAt returns when a pending replica has sat out its back-off.
func restartAt(job *state.Job, task int) state.Time {
	failures := job.Service.Replicas[task].Failures
	if failures == 0 {
		return 0
	}
	return job.Tasks[task].Attempt.Ended.Time.Add(min(firstBackOff<<min(failures-1, 16), maxBackOff))
}

// LeaveAhead returns how long before a host's maintenance a service's replicas begin to leave it: in time for another
// host to boot, for a replacement to start and for the old replica to drain.
func LeaveAhead(job *state.Job) time.Duration {
	const boot = 15 * time.Minute
	return boot + (job.Spec.Service.Health.StartWithin + job.Spec.Service.Drain).Std()
}

// serviceChanged keeps up with an update or a new replica.
func (s *Scheduler) serviceChanged(e *entry) {
	e.each, e.least = e.job.Spec.Footprint(), e.job.Spec.Cores
	s.predictService(e)
	s.stale = s.stale || e.queued || e.job.Waiting > 0
}

func (s *Scheduler) predictService(e *entry) {
	e.forecast = forecast{
		mean: serviceSpan, span: serviceSpan, longSpan: serviceSpan, paces: e.paces[:0], predictedAt: s.state.Clock.Time,
	}
}

// serveReplicas serves a service's pending replicas one by one, and reports whether the round goes on.
func (s *Scheduler) serveReplicas(p *pass, e *entry) bool {
	defer func() { e.replica = replica{} }()
	full := false
	for i := range e.job.Tasks {
		if e.job.Tasks[i].State != protocol.Pending {
			continue
		}
		if at := restartAt(e.job, i); at > s.now {
			s.plan.Again = min(s.plan.Again, at)
			continue
		}
		if s.allowed(e) == 0 {
			break
		}
		if s.startedEnough() {
			return false
		}
		e.replica = replica{task: i}
		if !s.searchesFor(p, e, full) {
			continue
		}
		p.overfull = p.overfull || s.deferredEnough(p)
		tasks, started, soon := s.serve(p, e, 1, !p.reserved)
		s.record(p, e, tasks, started, soon)
		if started {
			reason := &s.plan.Places[len(s.plan.Places)-1].Reason
			reason.Rule, reason.Daily = "lowest ERP", true
			if e.replica.only != nil {
				reason.Rule = "choice (" + e.job.Service.Replicas[i].Cause + ")"
			}
		}
		full = full || !soon
	}
	return true
}

// searchesFor reports whether to search for the replica in hand. full says that an earlier one has found no room.
func (s *Scheduler) searchesFor(p *pass, e *entry, full bool) bool {
	e.replica.only = s.wantedBy(e, e.replica.task)
	if e.replica.only != nil {
		return s.chooseShare(&p.effort, e)
	}
	return !full && s.worthSearching(p, e)
}

// wantedBy returns the host on which a replica is wanted, if that can be had and has room.
func (s *Scheduler) wantedBy(e *entry, task int) *Node {
	n := s.byName[e.job.Service.Replicas[task].Wanted]
	if n == nil || !s.offered(e, n) {
		return nil
	}
	s.judgeCrowding(e)
	if s.visit(n); e.slots(n.room(n.from, n.from.Add(serviceSpan)), n) == 0 {
		return nil
	}
	return n
}

// backingOff says when a service's next replica starts again, if all that wait have failed, or returns "".
func backingOff(job *state.Job, now state.Time) protocol.WaitReason {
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
	return because(protocol.WaitBackoff, fmt.Sprintf("replica %d %s; it starts again in about %s", next, job.Service.Replicas[next].LastFailure,
		protocol.Duration(first.Sub(now)).About()))
}

// Vacancy returns how many more of a service's replicas a host could be given, if need be once it is awake.
func (s *Scheduler) Vacancy(job *state.Job, n *Node, now state.Time) int {
	e := s.entries[job.ID]
	closing := n.offer.Closes != 0 && now.Add(n.ReadyIn(now)+LeaveAhead(job)) > n.offer.Closes
	if e == nil || n.offer.Deprioritised || closing || !e.suits(n) {
		return 0
	}
	if slots := e.slots(s.freeOn(n), n); !job.Spec.Exclusive || slots == 0 {
		return slots
	}
	return 1 // the rest of the host is the task's too
}
