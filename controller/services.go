package controller

import (
	"context"
	"fmt"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// pruneServices removes the output of the attempts that services no longer list, which nobody can ask for.
func (n *node) pruneServices() error {
	var last protocol.AttemptID
	listed := map[protocol.JobID]map[protocol.AttemptID]bool{}
	_ = n.Peek(context.Background(), func(s *state.State) { // if it fails, the controller is ending
		last = s.LastAttempt
		for _, job := range s.Jobs {
			if job.Service != nil && len(job.Service.Forgotten) > 0 {
				listed[job.ID] = map[protocol.AttemptID]bool{}
				for _, attempt := range job.Attempts() {
					listed[job.ID][attempt.ID] = true
				}
			}
		}
	})
	for job, kept := range listed {
		if err := n.files.Prune(job, func(id protocol.AttemptID) bool { return id <= last && !kept[id] }); err != nil {
			return fmt.Errorf("remove old output of service %d: %w", job, err)
		}
	}
	return nil
}
