package scheduler

import (
	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// replica is the one of a service's tasks that is being placed.
type replica struct {
	task int
	// only, if set, is the one host that it may take.
	only *Node
}

// restartAt returns the end of a pending replica's back-off.
func restartAt(job *state.Job, task int) state.Time {
	failures := job.Service.Replicas[task].Failures
	if failures == 0 {
		return 0
	}
	return job.Tasks[task].Attempt.Ended.Time.Add(min(firstBackoff<<min(failures-1, 16), maxBackoff))
}

// placeReplicas places a service's pending replicas one by one, and reports whether the round goes on.
func (e *erpPlacer) placeReplicas(p *pass, j *queuedJob) bool {
	defer func() { j.replica = replica{} }()
	noRoom := false
	for i := range j.job.Tasks {
		if j.job.Tasks[i].State != protocol.Pending {
			continue
		}
		if at := restartAt(j.job, i); at > e.round.Now {
			e.round.againAt(at)
			continue
		}
		if e.quotas.allowed(j) == 0 {
			break
		}
		if e.planner.full() {
			return false
		}
		j.replica = replica{task: i, only: e.wantedHost(j, i)}
		if !e.worthSearchingForReplica(p, j, noRoom) {
			continue
		}
		p.saturated = p.saturated || e.throttle.saturated(p.deferred)
		got := e.place(p, j, 1, !p.headClaimed)
		e.record(p, j, got)
		if got.started {
			places := e.round.plan.Places
			reason := &places[len(places)-1].Reason
			reason.Rule, reason.Daily = "lowest ERP", true
			if j.replica.only != nil {
				reason.Rule = "choice (" + j.job.Service.Replicas[i].Cause + ")"
			}
		}
		noRoom = noRoom || !got.soon
	}
	return true
}

// worthSearchingForReplica takes noRoom if an earlier replica has found none, which rules out all but those that have a
// host of their own.
func (e *erpPlacer) worthSearchingForReplica(p *pass, j *queuedJob, noRoom bool) bool {
	if j.replica.only != nil {
		return e.pruner.hasEffortFor(&p.effort, j)
	}
	return !noRoom && e.pruner.worthSearching(p, j)
}

// wantedHost returns the host that the autoscaler chose for a replica, if that can still take it.
func (e *erpPlacer) wantedHost(j *queuedJob, task int) *Node {
	n := e.fleet.Node(j.job.Service.Replicas[task].Wanted)
	if n == nil || !j.needs.Fits(n, e.round.Now) {
		return nil
	}
	j.needs.RefreshKeptCores(e.fleet)
	e.fleet.Refresh(n)
	if j.needs.Slots(n.Room(n.From, n.From.Add(estimate.ServiceSpan)), n) == 0 {
		return nil
	}
	return n
}
