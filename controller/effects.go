package controller

import (
	"log/slog"

	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// effects carries out what the engine decides during one term. It implements loop.Effects.
type effects struct {
	*power.Fleet
	*notifier
	*webhook

	bus *busRunner
	log *slog.Logger
}

// Desire implements loop.Effects. The engine sends again what is lost.
func (e *effects) Desire(host protocol.HostName, desired *wire.Desired) {
	_ = send(e.bus, wire.TopicDesired, host, desired)
}

// Contained implements loop.Effects. It may be called on any goroutine.
func (e *effects) Contained(fault *state.Panic) {
	e.log.Error("contained a fault in Hepor; please report it",
		"job", fault.Job, "host", fault.Host, "cause", fault.Cause, "stack", fault.Stack)
}

// powerLeader implements power.Leader.
type powerLeader struct {
	*term

	bus *busRunner
}

// Meter implements power.Leader. An agent that misses a reading estimates instead.
func (p powerLeader) Meter(host protocol.HostName, reading wire.MeterReading) {
	_ = send(p.bus, wire.TopicMeter, host, reading)
}

// Relay implements power.Leader.
func (p powerLeader) Relay(via protocol.HostName, request wire.WakeRelay) error {
	return send(p.bus, wire.TopicRelay, via, request)
}
