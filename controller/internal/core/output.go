package core

import (
	"context"

	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/protocol"
)

// Output is what tasks have printed.
type Output interface {
	// ReadOutput returns up to limit verified bytes of a stream from offset on, or none at its present end. Once an
	// attempt has a Result, that end is final.
	ReadOutput(ctx context.Context, stream OutputID, offset, limit protocol.Bytes) ([]byte, error)
	// OutputEnd describes a stream that ReadOutput has read to its end.
	OutputEnd(stream OutputID) OutputEnd
	// RecoverOutput asks every controller, and not only a majority, for more of a stream that is known to be short.
	RecoverOutput(ctx context.Context, stream OutputID)
	// Relay holds what passes between agents and attached clients.
	Relay() *attached.Relay
}

// The codes with which ReadOutput says that the rest of a stream cannot be had.
const (
	OutputDamaged protocol.Code = "damaged"
	// OutputExpired is also what controllers of release 1 say.
	OutputExpired = protocol.NotFound
)

// OutputID names one stream of one attempt.
type OutputID struct {
	Job     protocol.JobID     `json:"job"`
	Attempt protocol.AttemptID `json:"attempt"`
	Stream  protocol.Stream    `json:"stream"`
}

// OutputEnd is what a controller knows of a stream beside its bytes.
type OutputEnd struct {
	// Loss is why some of it was dropped, if any was.
	Loss protocol.LossCause
	// Surplus is set if bytes without a checksum follow the end. A crash can leave those until the next write.
	Surplus bool
}
