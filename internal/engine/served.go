package engine

import (
	"github.com/heporcloud/hepor/internal/engine/orchestrator"
	"github.com/heporcloud/hepor/protocol"
)

// Served is the load of the replicas on a host. The driver sends it when one has changed by a twentieth, and every
// half minute otherwise. The engine does not keep Loads.
type Served struct {
	Host  protocol.HostName
	Loads []orchestrator.ReplicaLoad
}

func (Served) event() {}
