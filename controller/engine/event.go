package engine

import (
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Event is something that has happened. A driver passes events on in the order in which they reached it.
type Event interface{ event() }

// Committed says that the batch in flight has been applied. It must be the first event of the next Step.
type Committed struct {
	Result *state.Result
}

// Ticket ties a Reply to its Request.
type Ticket uint64

// Request is a command that a user asked for, or with no user one of the driver's own. The driver has checked that the
// user may. It is answered by a Reply.
type Request struct {
	Ticket  Ticket
	By      protocol.UserName
	Command state.Command
}

// Reported is a report from a host's agent. The engine keeps parts of it, so the driver must not reuse it.
type Reported struct {
	Host   protocol.HostName
	Report *wire.Report
}

// Silent says that nothing has come from a host for Settings.SilentAfter, by the driver's monotonic clock, counted from
// the last message or from the start of the engine. The driver does not repeat it until it has heard the host again.
type Silent struct {
	Host protocol.HostName
}

// Heard says that statistics have come from a host that was Silent, or not yet heard by this engine.
type Heard struct {
	Host protocol.HostName
}

// BusLost says that the driver may have missed messages, because it was cut off from the bus or did not run for a
// while. The driver starts each host's count to Silent again, and the engine trusts no view until it is fresh.
type BusLost struct{}

// BMCReading is a reading of a host's BMC. The driver sends the first, each that differs from the one before in Power
// or Failure or by 0.05 in Heat, and one after every Switch. Readings and Switched events of a host keep their order.
//
// It reads each BMC every Settings.Heartbeat, and at least every second while its host is booting or stopping.
type BMCReading struct {
	Host protocol.HostName
	// Power is PowerUnknown if the BMC could not be read, and Failure then says why.
	Power   protocol.Power
	Failure string
	// Heat is from orchestrator.Heat.
	Heat protocol.Heat
}

// HeatChanged is the thermal score of a host's own sensors, from orchestrator.Heat. The driver sends it when it has
// changed by 0.05.
type HeatChanged struct {
	Host protocol.HostName
	Heat protocol.Heat
}

// Loaded is what a host's attempts have used since the last Loaded. The driver sends it every five minutes for a host
// with attempts, and sooner when their sum has changed by a tenth of the host. The engine does not keep Uses.
type Loaded struct {
	Host protocol.HostName
	Uses []Use
}

// Use is the mean CPU that one attempt has used.
type Use = orchestrator.Use

// ReplicaLoad is the load of the replicas on a host. The driver sends it when one has changed by a twentieth, and every
// half minute otherwise. The engine does not keep Loads.
type ReplicaLoad struct {
	Host  protocol.HostName
	Loads []orchestrator.ReplicaLoad
}

// Switched is the answer to a Switch other than Read. Success proves nothing until the state reads back.
type Switched struct {
	Host   protocol.HostName
	Action Action
	// Failure is empty if the BMC accepted the request.
	Failure string
	// Unsupported says that the BMC offers no such action.
	Unsupported bool
}

// Fitted is what the driver has made of a host's readings, outside the step. Zero fields are unchanged.
type Fitted struct {
	Host      protocol.HostName
	Curve     protocol.Curve
	OffWatts  protocol.Watts
	BootWatts protocol.Watts
}

// ForecastFitted is the outcome of a ForecastFit.
type ForecastFitted struct {
	Job     protocol.JobID
	Finding *autoscale.FitResult
}

func (Committed) event()      {}
func (Request) event()        {}
func (Reported) event()       {}
func (Silent) event()         {}
func (Heard) event()          {}
func (BusLost) event()        {}
func (BMCReading) event()     {}
func (HeatChanged) event()    {}
func (Switched) event()       {}
func (Loaded) event()         {}
func (ReplicaLoad) event()    {}
func (Fitted) event()         {}
func (ForecastFitted) event() {}
