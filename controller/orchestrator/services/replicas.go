package services

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// reconciler is one pass over one service's replicas.
type reconciler struct {
	*cluster
	job *state.Job
	now state.Time
	// again is when the service must be reconciled again, even if nothing happens.
	again state.Time
}

// reconcileSteps are tried in this order. Each returns the commands for one kind of change.
var reconcileSteps = [...]func(*reconciler) []state.Command{
	(*reconciler).endReplicas,
	(*reconciler).completeReplacements,
	(*reconciler).enforceBounds,
	(*reconciler).leaveHosts,
	(*reconciler).advanceUpdate,
}

// reconcileReplicas proposes the first kind of change that a service needs, and returns when to look at it again. The
// commit of that change touches the job, and so brings the next pass.
func reconcileReplicas(c *cluster, job *state.Job) (again state.Time) {
	defer state.Subject{Job: job.ID}.Attribute()
	r := &reconciler{cluster: c, job: job, now: c.queue.Now(), again: state.Never}
	for _, step := range reconcileSteps {
		if commands := step(r); len(commands) > 0 {
			c.queue.Propose(commands...)
			break
		}
	}
	return r.again
}

// requeueAt has the service reconciled again at a time, unless that has come already.
func (r *reconciler) requeueAt(at state.Time) {
	if at > r.now {
		r.again = min(r.again, at)
	}
}

// endReplicas stops the retired replicas that have drained, and restarts those that fail their health check.
func (r *reconciler) endReplicas() (ends []state.Command) {
	// Proxies hear of nothing while there is no leader, so both waits begin afresh with a new one.
	since := r.view.ViewSince()
	for i := range r.job.Tasks {
		attempt := r.state.Running(r.job.ID, i)
		if attempt == nil || attempt.Stop != "" {
			continue
		}
		replica, timeout := attempt.Replica(), attempt.Submission().Spec.Service.Health.StartWithin
		var endAt state.Time
		switch {
		case !replica.Retired.IsZero():
			endAt = max(replica.Retired.Time, since).Add(r.job.Spec.Service.Drain.Std())
		case replica.Health == protocol.Unhealthy:
			endAt = r.now
		case replica.Health == "":
			endAt = max(attempt.Placed.Time, since).Add(timeout.Std())
		default:
			continue
		}
		r.requeueAt(endAt)
		if r.now >= endAt {
			ends = append(ends, &state.EndReplica{
				Job: r.job.ID, Task: i, Attempt: attempt.ID, Failure: failureOf(replica, timeout),
			})
		}
	}
	return ends
}

// failureOf says why a replica is ended, or returns "" for one that was retired.
func failureOf(replica *state.Replica, timeout protocol.Duration) string {
	switch {
	case !replica.Retired.IsZero():
		return ""
	case replica.Health == protocol.Unhealthy:
		return "failed its health check: " + replica.Failure
	}
	return fmt.Sprintf("was not healthy within %v: %s", timeout, cmp.Or(replica.Failure, "it never began"))
}

// provenAt returns from when a replica counts as working, or state.Never while it does not serve. In an update it must
// first have served for as long as a failure takes to show.
func (r *reconciler) provenAt(task int) state.Time {
	if !r.job.Serving(task) {
		return state.Never
	}
	if !r.job.Service.Updating {
		return r.now
	}
	check := &r.job.Spec.Service.Health
	return r.job.Service.Replicas[task].Passed.Time.Add(check.Interval.Std() * time.Duration(check.Failures))
}

// completeReplacements retires each replica whose replacement has proved itself. After a halted or undone update it is
// the replacement that goes, if the old replica still serves.
func (r *reconciler) completeReplacements() (retirements []state.Command) {
	for _, i := range r.job.Replicas() {
		switch old := r.job.Service.Replicas[i].Replaces; {
		case old == nil:
		case r.job.Outdated(i) && r.job.Serving(*old):
			retirements = append(retirements, &state.RetireReplica{Job: r.job.ID, Task: i, Cause: "its revision is given up"})
		case r.now < r.provenAt(i):
			r.requeueAt(r.provenAt(i))
		default:
			cause := fmt.Sprintf("replica %d on %s has taken its place", i, r.job.Tasks[i].Attempt.Host)
			retirements = append(retirements, &state.RetireReplica{Job: r.job.ID, Task: *old, Cause: cause})
		}
	}
	return retirements
}

// enforceBounds follows a change of the minimum or the maximum.
func (r *reconciler) enforceBounds() (changes []state.Command) {
	job, spec, replicas := r.job, r.job.Spec.Service, r.job.TargetReplicas()
	for range spec.Min - replicas {
		changes = append(changes, &state.AddReplica{Job: job.ID, Cause: fmt.Sprintf("the minimum is %d", spec.Min)})
	}
	if replicas <= spec.Max {
		return changes
	}
	candidates := job.Replicas()
	slices.SortStableFunc(candidates, r.retireOrder)
	cause := fmt.Sprintf("the maximum is %d", spec.Max)
	for _, i := range candidates {
		if job.Service.Replicas[i].Replaces != nil || replicas <= spec.Max {
			continue
		}
		// Retiring a replica that is being replaced would only make its replacement count, so that goes first.
		if replacement := job.Replacement(i); replacement >= 0 {
			changes = append(changes, &state.RetireReplica{Job: job.ID, Task: replacement, Cause: cause})
		}
		changes, replicas = append(changes, &state.RetireReplica{Job: job.ID, Task: i, Cause: cause}), replicas-1
	}
	return changes
}

// retireOrder orders replicas: those that do not serve, then the outdated, then from the least efficient host on.
func (r *reconciler) retireOrder(a, b int) int {
	rank := func(task int) int {
		switch {
		case !r.job.Serving(task):
			return 0
		case r.job.Outdated(task):
			return 1
		}
		return 2
	}
	if order := cmp.Compare(rank(a), rank(b)); order != 0 || !r.job.Serving(a) {
		return order
	}
	return scheduler.ByEfficiency(r.hostOf(b).node, r.hostOf(a).node)
}

func (r *reconciler) hostOf(task int) *host { return r.byName[r.job.Tasks[task].Attempt.Host] }

// replaceable reports whether a replica runs, and takes no part in a replacement yet.
func (r *reconciler) replaceable(task int) bool {
	return r.job.Tasks[task].State == protocol.Running && r.job.Tasks[task].Attempt.Stop == "" &&
		r.job.Service.Replicas[task].Replaces == nil && r.job.Replacement(task) < 0
}

// leaveAt returns from when replicas must leave a host, and why, or state.Never.
func (r *reconciler) leaveAt(h *host) (at state.Time, why string) {
	if h.Drain != "" {
		return r.now, string(h.Name) + " is drained"
	}
	if h.Hold != nil && h.Hold.Goal == protocol.PowerOff {
		return r.now, string(h.Name) + " is held off"
	}
	if window := r.state.NextWindow(h.Host, r.queue.Wall()); window != nil {
		at = r.state.TimeOf(window.From.UnixMilli()).Add(time.Second - scheduler.LeaveAhead(r.job))
		return at, "maintenance of " + string(h.Name) + " is near"
	}
	return state.Never, ""
}

// leaveHosts replaces the replicas that must leave their hosts. Each serves until its replacement has taken over.
func (r *reconciler) leaveHosts() (additions []state.Command) {
	for _, i := range r.job.Replicas() {
		if r.job.Tasks[i].State != protocol.Running {
			continue
		}
		at, why := r.leaveAt(r.hostOf(i))
		r.requeueAt(at)
		if r.now >= at && r.replaceable(i) {
			cause := fmt.Sprintf("it replaces replica %d, because %s", i, why)
			additions = append(additions, &state.AddReplica{Job: r.job.ID, Replaces: new(i), Cause: cause})
		}
	}
	return additions
}

// fullUntilDrained reports whether a host is full until a retired replica has drained. An update waits for that, or it
// would spread to hosts that cost more.
func (r *reconciler) fullUntilDrained(h *host) bool {
	return h.Free().Holds(r.job.Spec.Footprint()) == 0 && slices.ContainsFunc(h.Attempts(), func(a *state.Attempt) bool {
		return a.Job() == r.job && !a.Replica().Retired.IsZero()
	})
}

// advanceUpdate takes a rolling update a step further: one replica first, and batches once that has proved itself. A
// replacement is wanted on the host of the old replica, which was chosen for the service's load.
func (r *reconciler) advanceUpdate() (additions []state.Command) {
	job, service := r.job, r.job.Service
	if !service.Updating {
		return nil
	}
	var outdated []int
	underWay, proven := 0, 0
	for _, i := range job.Replicas() {
		switch {
		case job.Outdated(i):
			outdated = append(outdated, i)
		case service.Replicas[i].Replaces != nil:
			underWay++
		case r.now < r.provenAt(i):
			r.requeueAt(r.provenAt(i))
		default:
			proven++
		}
	}
	if len(outdated) == 0 && underWay == 0 && proven > 0 {
		return []state.Command{&state.FinishUpdate{Job: job.ID, Revision: service.Revision}}
	}
	batch := 1
	if proven > 0 {
		batch = max(job.TargetReplicas()/updateBatchDivisor, 1)
	}
	slices.SortStableFunc(outdated, r.retireOrder)
	for _, i := range outdated {
		if underWay+len(additions) < batch && r.replaceable(i) && !r.fullUntilDrained(r.hostOf(i)) {
			additions = append(additions, &state.AddReplica{
				Job: job.ID, Host: r.hostOf(i).Name, Replaces: new(i),
				Cause: fmt.Sprintf("it replaces replica %d with revision %d", i, service.Revision),
			})
		}
	}
	return additions
}
