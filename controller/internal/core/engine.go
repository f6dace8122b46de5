package core

import (
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Engine is the part of the leader's engine that changes nothing.
type Engine interface {
	// Waiting says why a job's tasks wait.
	Waiting(job *state.Job) protocol.WaitReason
	// Quote returns the contracts that a flexible job could have.
	Quote(job *state.Submission, now state.Moment) (state.Quote, *protocol.Error)
	// HostStatus describes a host as of the last step.
	HostStatus(name protocol.HostName) engine.HostStatus
	// ServiceLoad describes a service's load, with the history of the time since before now.
	ServiceLoad(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad
}
