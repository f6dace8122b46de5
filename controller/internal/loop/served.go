package loop

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/protocol"
)

const (
	servedPeriod = 30 * time.Second
	// servedStep is the share by which a replica's load must change for the engine to hear of it sooner.
	servedStep = 0.05
)

// served picks the loads of one host's replicas for engine.Served.
type served struct {
	told   map[protocol.AttemptID]float64
	toldAt time.Time
}

// sample returns the loads if the engine is to hear of them now.
func (s *served) sample(attempts []protocol.AttemptStats, now time.Time) (loads []orchestrator.ReplicaLoad) {
	due := now.Sub(s.toldAt) >= servedPeriod
	for i := range attempts {
		if attempt := &attempts[i]; attempt.Load != nil && *attempt.Load >= 0 {
			loads = append(loads, orchestrator.ReplicaLoad{Attempt: attempt.ID, Load: *attempt.Load, CPU: attempt.CPU})
			told, known := s.told[attempt.ID]
			due = due || !known || math.Abs(*attempt.Load-told) > servedStep*told
		}
	}
	if !due || len(loads) == 0 {
		return nil
	}
	s.told, s.toldAt = make(map[protocol.AttemptID]float64, len(loads)), now
	for _, load := range loads {
		s.told[load.Attempt] = load.Load
	}
	return loads
}
