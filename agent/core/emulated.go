package core

import "github.com/heporcloud/hepor/protocol"

// Faults are the failures injected into an emulated host.
type Faults struct {
	protocol.Conditions
	// StartFailure, if set, is the message with which every start fails as the host's fault.
	StartFailure string `json:"start_failure,omitempty"`
}

// The exit codes by which an emulated host's agent tells its supervisor that the host has ended itself.
const (
	ExitShutdown = 64
	ExitSuspend  = 65
)
