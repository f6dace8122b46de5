package engine

import (
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Output is what a step asks of its driver. Its slices are reused by the next Step.
type Output struct {
	// Batch, if it has entries, is to be committed and applied. Until then the driver calls no Step; if that fails, it
	// drops the engine. The effects below rest only on earlier batches, so they need not wait for this one.
	Batch state.Batch

	Replies  []Reply
	Desired  []Desire
	Switches []Switch
	Fits     []ForecastFit

	// Wake is when to call Step again if nothing else happens, or state.Never.
	Wake state.Time

	// Faults are the panics that have been contained, for the driver to log.
	Faults []*state.Panic
	// Restarted says that the engine has forgotten what it heard of the hosts. The driver goes on as after BusLost.
	Restarted bool
}

// Reply answers a Request.
type Reply struct {
	Ticket Ticket
	state.Outcome
}

// Desire is a message for a host's agent.
type Desire struct {
	Host    protocol.HostName
	Desired wire.Desired
}

// Switch is a request to a host's BMC or other power driver.
type Switch = orchestrator.Switch

// Action is what a Switch does.
type Action = orchestrator.Action

// ForecastFit is a slow fit. The driver runs it outside the step, on any goroutine, and answers with ForecastFitted.
type ForecastFit = orchestrator.ForecastFit
