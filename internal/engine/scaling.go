package engine

import (
	"time"

	"github.com/heporcloud/hepor/internal/engine/allocation"
	"github.com/heporcloud/hepor/internal/engine/orchestrator"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// Study is a slow fit. The driver runs it outside the step, on any goroutine, and answers with Studied.
type Study = orchestrator.Study

// Studied is the outcome of a Study.
type Studied struct {
	Job     protocol.JobID
	Finding *allocation.Finding
}

func (Studied) event() {}

// ServiceLoad describes a service's load as of the last step, with the history of the time since before now.
func (e *Engine) ServiceLoad(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	return e.orchestrator.ServiceLoad(job, now, since)
}
