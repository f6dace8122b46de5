package controller

import (
	"fmt"

	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

// Rebooked implements owner.Effects.
func (t *term) Rebooked(job *state.Job, event protocol.Event) {
	t.tell(job, func() notice {
		return noticeOn(job, fmt.Sprintf("Hepor job %d has a change of contract", job.ID), "Your "+event.Message+".\n")
	})
}
