package orchestrator

import (
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ReplicaLoad is what one replica of a service has done lately.
type ReplicaLoad struct {
	Attempt protocol.AttemptID
	// Load is in the unit of the service's protocol.LoadSource.
	Load float64
	CPU  protocol.CPU
}

// sane reports whether the load is a number that the state can hold.
func (l ReplicaLoad) sane() bool { return l.Load >= 0 && l.Load <= maxLoad }

// ReplicaLoad takes in the load of a host's replicas, and learns from it.
func (o *Orchestrator) ReplicaLoad(h *Host, loads []ReplicaLoad) {
	for _, load := range loads {
		attempt := h.Attempt(load.Attempt)
		if attempt == nil || attempt.Replica() == nil {
			continue
		}
		if o.services.loads[load.Attempt] = load; attempt.Job().Cancelled {
			continue
		}
		s := o.scalerOf(attempt.Job())
		if !s.heard {
			s.heard, o.scaling.heard = true, append(o.scaling.heard, s)
		}
		s.learn(h, attempt, load)
	}
}

// servedBy returns the load of a replica that serves, if that is known. One of another revision may count something
// else.
func (o *Orchestrator) servedBy(job *state.Job, task int) (autoscale.Load, bool) {
	attempt := job.Tasks[task].Attempt
	if !job.Serving(task) || attempt.Submission().Spec.Service.Load.Metric != job.Spec.Service.Load.Metric {
		return 0, false
	}
	h := o.byName[attempt.Host]
	load, heard := o.services.loads[attempt.ID]
	if !heard || h.agent == Silent || !load.sane() {
		return 0, false
	}
	if job.LoadUnit() == state.ReferenceCores {
		return autoscale.Load(load.Load * pace(h)), true
	}
	return autoscale.Load(load.Load), true
}
