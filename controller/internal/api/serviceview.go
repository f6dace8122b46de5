package api

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/saturate"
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
		if shown.Replicas = append(shown.Replicas, replica); replica.State == protocol.ReplicaHealthy {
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
	if stats := usage(view.Live(attempt.Host).Stats, attempt.ID); stats != nil {
		if shown.Load = stats.Load; stats.Unread != "" && shown.State == protocol.ReplicaHealthy {
			shown.Trouble = "reading its load: " + stats.Unread
		}
	}
	shown.Trouble = cmp.Or(replica.Failure, shown.Trouble)
	return shown
}

// addressOf lets nothing but an address pass from an agent into a proxy's configuration.
func addressOf(replica *state.Replica) netip.AddrPort {
	address, _ := netip.ParseAddrPort(replica.Address) // on an error it is not valid
	return netip.AddrPortFrom(address.Addr().WithZone(""), address.Port())
}

// addForgotten counts in a receipt, and in its sums by host, the attempts that a service no longer lists.
func addForgotten(job *state.Job, receipt *protocol.Receipt, attempts map[protocol.HostName]int,
	energy map[protocol.HostName]protocol.Millijoules,
) {
	if job.Service == nil {
		return
	}
	const second = protocol.Duration(time.Second)
	for host, used := range job.Service.Pruned {
		attempts[host] += used.Attempts
		energy[host] = saturate.Add(energy[host], used.Energy.Total)
		receipt.PeakMemory = max(receipt.PeakMemory, used.PeakMemory)
		receipt.Runtime = saturate.Add(receipt.Runtime, saturate.Mul(second, used.RunSeconds))
		receipt.CPUTime = saturate.Add(receipt.CPUTime, saturate.Mul(second, used.CPUSeconds))
	}
}
