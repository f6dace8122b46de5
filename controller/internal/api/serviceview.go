package api

import (
	"cmp"
	"net/netip"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// showService takes a nil view for a service that has ended.
func showService(job *state.Job, view core.View) protocol.Service {
	spec, service := job.Spec.Service, job.Service
	shown := protocol.Service{
		ID: job.ID, Name: job.Spec.Name, Owner: job.Owner, OwnerID: job.Submitter().ID, State: job.State,
		Min: spec.Min, Max: spec.Max,
		Target: spec.Target, Restarts: service.Restarts, Metric: spec.Load.Metric, Revision: service.Revision,
		Updating: service.Updating && !job.Cancelled, Halted: service.Halted, Submitted: wall(job.Submitted),
		Energy: job.Energy.Total.Joules(), Replicas: []protocol.Replica{},
	}
	if job.Waiting > 0 {
		shown.WaitReason = view.Engine().Waiting(job)
	}
	total := 0.0
	for task := range job.Tasks {
		if job.Tasks[task].State.Ended() {
			continue
		}
		replica := showReplica(job, task, view)
		shown.Replicas = append(shown.Replicas, replica)
		if replica.State == protocol.ReplicaHealthy {
			shown.Healthy++
		}
		if replica.Load != nil {
			total, shown.Load = total+*replica.Load, &total
		}
	}
	return shown
}

func showReplica(job *state.Job, task int, view core.View) protocol.Replica {
	replica, attempt := &job.Service.Replicas[task], job.Tasks[task].Attempt
	shown := protocol.Replica{
		Task: task, State: protocol.ReplicaWaiting, Host: replica.Wanted, Failures: replica.Failures,
		Cause: replica.Cause,
	}
	if replica.Failures > 0 {
		shown.Trouble = "it last " + replica.LastFailure
	}
	if job.Tasks[task].State == protocol.Pending {
		return shown
	}
	switch {
	case job.Serving(task):
		shown.State = protocol.ReplicaHealthy
	case attempt.Stop != "" || replica.Health == protocol.Unhealthy:
		shown.State = protocol.ReplicaStopping
	case !replica.Retired.IsZero():
		shown.State = protocol.ReplicaDraining
	default:
		shown.State = protocol.ReplicaStarting
	}
	shown.Host, shown.Platform, shown.Started = attempt.Host, attempt.Platform, wall(attempt.Started)
	shown.Address, shown.Revision = addressOf(replica), replica.Revision
	if stats := statsOf(view.Live(attempt.Host).Stats, attempt.ID); stats != nil {
		shown.Load = stats.Load
		if stats.Unread != "" && shown.State == protocol.ReplicaHealthy {
			shown.Trouble = "reading its load: " + stats.Unread
		}
	}
	shown.Trouble = cmp.Or(replica.Failure, shown.Trouble)
	return shown
}

// addressOf parses the address that an agent reported, so that no other text can reach a proxy's configuration.
func addressOf(replica *state.Replica) netip.AddrPort {
	address, _ := netip.ParseAddrPort(replica.Address) // on an error it is not valid
	return netip.AddrPortFrom(address.Addr().WithZone(""), address.Port())
}
