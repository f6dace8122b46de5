// Package driver is the contract between package bmc and the code that speaks each protocol. It does no I/O.
package driver

import (
	"context"

	"github.com/heporcloud/hepor/protocol"
)

// Driver is one account's connection to one BMC. It connects when first needed and again after a failure or
// Close. Its caller makes one call at a time, each with a deadline, and decides when a failed call is worth repeating.
type Driver interface {
	// Power reads the power state. Every driver must be able to, since Hepor believes no switch until it reads back.
	Power(ctx context.Context, system string) (protocol.Power, error)
	// Switch succeeds if the BMC takes the action or the system needs none. It returns ErrNoGraceful for a Shutdown
	// that the BMC cannot request.
	Switch(ctx context.Context, system string, action Action) error
	// Measure returns all of a reading but its power state, which the caller has just read.
	Measure(ctx context.Context, system string, power protocol.Power) (Reading, error)
	// SetCap lifts the cap if limit is 0. It returns ErrUnsupported if the BMC has no cap.
	SetCap(ctx context.Context, system string, limit protocol.Watts) error
	Close(ctx context.Context) error
}

// Action is an absolute change of power, under bmclib's name for it.
type Action string

// The actions. None is a toggle.
const (
	On       Action = "on"
	Shutdown Action = "soft"
	ForceOff Action = "off"
)

// NeedlessIn reports whether a has nothing left to do in the given state.
func (a Action) NeedlessIn(power protocol.Power) bool {
	switch a {
	case On:
		return power == protocol.PowerOn || power == protocol.PowerBooting
	case Shutdown:
		return power == protocol.PowerOff || power == protocol.PowerStopping
	default:
		return power == protocol.PowerOff
	}
}
