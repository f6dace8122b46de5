package core

import "github.com/heporcloud/hepor/internal/engine/state"

// Engine is the part of the leader's engine that changes nothing.
type Engine interface {
	// Waiting says why a job's tasks wait.
	Waiting(job *state.Job) string
}
