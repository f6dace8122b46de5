package orchestrator

import "github.com/heporcloud/hepor/protocol"

// ReplicaLoad is what one replica of a service has done lately.
type ReplicaLoad struct {
	Attempt protocol.AttemptID
	// Load is in the unit of the service's protocol.LoadSource.
	Load float64
	CPU  protocol.CPU
}

// Served takes in the load of a host's replicas.
func (o *Orchestrator) Served(h *Host, loads []ReplicaLoad) {
	for _, load := range loads {
		if attempt := h.Attempt(load.Attempt); attempt != nil && attempt.Replica() != nil {
			o.services.loads[load.Attempt] = load
		}
	}
}

// LoadOf returns the last word on a running replica's load, if there has been one.
func (o *Orchestrator) LoadOf(id protocol.AttemptID) (ReplicaLoad, bool) {
	load, known := o.services.loads[id]
	return load, known
}
