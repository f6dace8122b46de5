package orchestrator

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// updateShare is the part of a service that an update replaces at once, after its first replica has proved itself.
const updateShare = 4

// services is the leader's view of the jobs of that kind.
type services struct {
	// list holds those that have not ended, by rising ID, and due when each must be tended again.
	list []*state.Job
	due  map[protocol.JobID]state.Time
	// at is the earliest of those times, if there is a service.
	at    state.Time
	loads map[protocol.AttemptID]ReplicaLoad
}

func (s *services) next() state.Time {
	if len(s.list) == 0 {
		return state.Never
	}
	return s.at
}

func (s *services) tendBy(job *state.Job, at state.Time) {
	s.due[job.ID], s.at = min(s.due[job.ID], at), min(s.at, at)
}

// JobChanged says that a command has touched a job.
func (o *Orchestrator) JobChanged(job *state.Job) {
	o.forgetUsages(job)
	if job.Service == nil {
		return
	}
	s := &o.services
	for _, attempt := range job.Attempts() {
		if attempt.Result != nil {
			delete(s.loads, attempt.ID)
		}
	}
	at, listed := slices.BinarySearchFunc(s.list, job, func(a, b *state.Job) int { return cmp.Compare(a.ID, b.ID) })
	if job.Cancelled {
		if delete(s.due, job.ID); listed {
			s.list = slices.Delete(s.list, at, at+1)
		}
		return
	}
	if !listed {
		s.list = slices.Insert(s.list, at, job)
	}
	s.tendBy(job, o.now)
}

// watchReplicas has the services on a host tended if it may be closing.
func (o *Orchestrator) watchReplicas(h *Host) {
	if len(o.services.list) == 0 || h.Drain == "" && h.Hold == nil && len(o.state.Windows) == 0 {
		return
	}
	for _, attempt := range h.Attempts() {
		if job := attempt.Job(); job.Service != nil && !job.Cancelled {
			o.services.tendBy(job, o.now)
		}
	}
}

// tendServices keeps services whole, whatever their load. A service gets one kind of change at a time, and is tended
// again once that is committed.
func (o *Orchestrator) tendServices() {
	s := &o.services
	if o.now < s.next() {
		return
	}
	s.at = state.Never
	for _, job := range s.list {
		if s.due[job.ID] <= o.now {
			s.due[job.ID] = state.Never
			tending{o, job}.reconcile()
		}
		s.at = min(s.at, s.due[job.ID])
	}
}

// tending is one look at one service. Its methods report whether they have proposed anything.
type tending struct {
	o   *Orchestrator
	job *state.Job
}

func (t tending) reconcile() {
	defer state.Subject{Job: t.job.ID}.Attribute()
	_ = t.endReplicas() || t.completeSwaps() || t.keepBounds() || t.leaveHosts() || t.roll()
}

func (t tending) propose(commands ...state.Command) bool {
	t.o.orders.Commands = append(t.o.orders.Commands, commands...)
	return len(commands) > 0
}

// reached reports whether a time has come. If not, it has the service tended again then.
func (t tending) reached(at state.Time) bool {
	if t.o.now < at {
		t.o.services.tendBy(t.job, at)
	}
	return t.o.now >= at
}

// endReplicas stops the replicas that have drained, and restarts those that fail their health check.
func (t tending) endReplicas() bool {
	var ends []state.Command
	for i := range t.job.Tasks {
		attempt := t.o.state.Running(t.job.ID, i)
		if attempt == nil || attempt.Stop != "" {
			continue
		}
		replica, allowed := attempt.Replica(), attempt.Submission().Spec.Service.Health.StartWithin
		end := &state.EndReplica{Job: t.job.ID, Task: i, Attempt: attempt.ID}
		// Proxies hear of nothing while there is no leader, so both waits begin afresh with a new one.
		switch since := t.o.trust.since; {
		case !replica.Retired.IsZero():
			if !t.reached(max(replica.Retired.Time, since).Add(t.job.Spec.Service.Drain.Std())) {
				continue
			}
		case replica.Health == protocol.Unhealthy:
			end.Failure = "failed its health check: " + replica.Failure
		case replica.Health == "" && t.reached(max(attempt.Placed.Time, since).Add(allowed.Std())):
			end.Failure = fmt.Sprintf("was not healthy within %v: %s", allowed, cmp.Or(replica.Failure, "it never began"))
		default:
			continue
		}
		ends = append(ends, end)
	}
	return t.propose(ends...)
}

// proven reports whether a replica serves. In an update it must have done so for as long as a failure takes to show.
func (t tending) proven(task int) bool {
	if !t.job.Serving(task) {
		return false
	}
	check := &t.job.Spec.Service.Health
	trial := check.Interval.Std() * time.Duration(check.Failures)
	return !t.job.Service.Updating || t.reached(t.job.Service.Replicas[task].Passed.Time.Add(trial))
}

// completeSwaps retires each replica whose replacement has proved itself. After a halted or undone update it is the
// replacement that goes, if the old replica still serves.
func (t tending) completeSwaps() bool {
	var retirements []state.Command
	for _, i := range t.job.Replicas() {
		switch old := t.job.Service.Replicas[i].Replaces; {
		case old == nil:
		case t.job.Outdated(i) && t.job.Serving(*old):
			retirements = append(retirements, &state.RetireReplica{Job: t.job.ID, Task: i, Cause: "its revision is given up"})
		case t.proven(i):
			cause := fmt.Sprintf("replica %d on %s has taken its place", i, t.job.Tasks[i].Attempt.Host)
			retirements = append(retirements, &state.RetireReplica{Job: t.job.ID, Task: *old, Cause: cause})
		}
	}
	return t.propose(retirements...)
}

// keepBounds follows a change of the minimum or the maximum.
func (t tending) keepBounds() bool {
	job, spec, strength := t.job, t.job.Spec.Service, t.job.TargetReplicas()
	var changes []state.Command
	for range spec.Min - strength {
		changes = append(changes, &state.AddReplica{Job: job.ID, Cause: fmt.Sprintf("the minimum is %d", spec.Min)})
	}
	if strength <= spec.Max {
		return t.propose(changes...)
	}
	// Retiring a replica that is being replaced would only make its replacement count, so that goes first.
	candidates := job.Replicas()
	slices.SortStableFunc(candidates, t.minMissed)
	cause := fmt.Sprintf("the maximum is %d", spec.Max)
	for _, i := range candidates {
		if job.Service.Replicas[i].Replaces != nil || strength <= spec.Max {
			continue
		}
		if heir := job.Replacement(i); heir >= 0 {
			changes = append(changes, &state.RetireReplica{Job: job.ID, Task: heir, Cause: cause})
		}
		changes, strength = append(changes, &state.RetireReplica{Job: job.ID, Task: i, Cause: cause}), strength-1
	}
	return t.propose(changes...)
}

// minMissed orders replicas: those that do not serve, then the outdated, then from the least frugal host on.
func (t tending) minMissed(a, b int) int {
	worth := func(task int) int {
		switch {
		case !t.job.Serving(task):
			return 0
		case t.job.Outdated(task):
			return 1
		}
		return 2
	}
	if order := cmp.Compare(worth(a), worth(b)); order != 0 || !t.job.Serving(a) {
		return order
	}
	return scheduler.Frugal(t.host(b).node, t.host(a).node)
}

func (t tending) host(task int) *Host { return t.o.byName[t.job.Tasks[task].Attempt.Host] }

// replaceable reports whether a replica runs, and takes no part in a replacement yet.
func (t tending) replaceable(task int) bool {
	return t.job.Tasks[task].State == protocol.Running && t.job.Tasks[task].Attempt.Stop == "" &&
		t.job.Service.Replicas[task].Replaces == nil && t.job.Replacement(task) < 0
}

// closing says why replicas must leave a host, or returns "".
func (t tending) closing(h *Host) string {
	if h.Drain != "" {
		return string(h.Name) + " is drained"
	}
	if h.Hold != nil && h.Hold.Goal == protocol.PowerOff {
		return string(h.Name) + " is held off"
	}
	window := t.o.state.NextWindow(h.Host, t.o.wall)
	if window != nil && t.reached(t.o.state.TimeOf(window.From.UnixMilli()).Add(time.Second-scheduler.LeaveAhead(t.job))) {
		return "maintenance of " + string(h.Name) + " is near"
	}
	return ""
}

// leaveHosts replaces the replicas on hosts that are closing. They serve on until another host has taken the work.
func (t tending) leaveHosts() bool {
	var additions []state.Command
	for _, i := range t.job.Replicas() {
		if t.job.Tasks[i].State != protocol.Running {
			continue
		}
		if why := t.closing(t.host(i)); why != "" && t.replaceable(i) {
			cause := fmt.Sprintf("it replaces replica %d, because %s", i, why)
			additions = append(additions, &state.AddReplica{Job: t.job.ID, Replaces: new(i), Cause: cause})
		}
	}
	return t.propose(additions...)
}

// roomComes reports whether a host is full until a retired replica has drained. An update waits for that, or it would
// spread to hosts that cost more.
func (t tending) roomComes(h *Host) bool {
	return h.Free().Holds(t.job.Spec.Footprint()) == 0 && slices.ContainsFunc(h.Attempts(), func(a *state.Attempt) bool {
		return a.Job() == t.job && !a.Replica().Retired.IsZero()
	})
}

// roll takes an update a step further. A replacement is wanted on the host of the old replica, which was chosen for
// the service's load.
func (t tending) roll() bool {
	job, service := t.job, t.job.Service
	if !service.Updating {
		return false
	}
	var outdated []int
	underWay, proven := 0, 0
	for _, i := range job.Replicas() {
		switch {
		case job.Outdated(i):
			outdated = append(outdated, i)
		case service.Replicas[i].Replaces != nil:
			underWay++
		case t.proven(i):
			proven++
		}
	}
	if len(outdated) == 0 && underWay == 0 && proven > 0 {
		return t.propose(&state.FinishUpdate{Job: job.ID, Revision: service.Revision})
	}
	room := 1 - underWay
	if proven > 0 {
		room = max(job.TargetReplicas()/updateShare, 1) - underWay
	}
	slices.SortStableFunc(outdated, t.minMissed)
	var additions []state.Command
	for _, i := range outdated {
		if len(additions) < room && t.replaceable(i) && !t.roomComes(t.host(i)) {
			additions = append(additions, &state.AddReplica{
				Job: job.ID, Host: t.host(i).Name, Replaces: new(i),
				Cause: fmt.Sprintf("it replaces replica %d with revision %d", i, service.Revision),
			})
		}
	}
	return t.propose(additions...)
}
