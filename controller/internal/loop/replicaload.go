package loop

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/protocol"
)

const (
	replicaLoadPeriod = 30 * time.Second
	// replicaLoadStep is the share by which a replica's load must change for the engine to hear of it sooner.
	replicaLoadStep = 0.05
)

// replicaLoads selects the loads of one host's service replicas for engine.ReplicaLoad.
type replicaLoads struct {
	reported   map[protocol.AttemptID]float64
	reportedAt time.Time
}

// sample returns the loads if a report is due: every replicaLoadPeriod, for a new replica, or after a change of
// replicaLoadStep.
func (s *replicaLoads) sample(attempts []protocol.AttemptStats, now time.Time) (loads []orchestrator.ReplicaLoad) {
	due := now.Sub(s.reportedAt) >= replicaLoadPeriod
	for i := range attempts {
		if attempt := &attempts[i]; attempt.Load != nil && *attempt.Load >= 0 {
			loads = append(loads, orchestrator.ReplicaLoad{Attempt: attempt.ID, Load: *attempt.Load, CPU: attempt.CPU})
			reported, known := s.reported[attempt.ID]
			due = due || !known || math.Abs(*attempt.Load-reported) > replicaLoadStep*reported
		}
	}
	if !due || len(loads) == 0 {
		return nil
	}
	s.reported, s.reportedAt = make(map[protocol.AttemptID]float64, len(loads)), now
	for _, load := range loads {
		s.reported[load.Attempt] = load.Load
	}
	return loads
}
