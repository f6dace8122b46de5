package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Action is what a Switch does. Each names an absolute state, never a toggle.
type Action string

// The actions.
const (
	Read     Action = "read"
	On       Action = "on"
	Shutdown Action = "shutdown"
	ForceOff Action = "force-off"
	// Cap limits the host to Switch.Watts, or with zero lifts the limit.
	Cap Action = "cap"
)

// Switch is a request to a host's BMC or other power driver.
type Switch struct {
	Host   protocol.HostName
	Action Action
	// Deadline is set for Shutdown and ForceOff. The driver must not send the request after it, however long the BMC's
	// queue is, since another controller may lead by then.
	Deadline state.Time
	Watts    protocol.Watts
	// Relay and MAC are set to wake a host by Wake-on-LAN: the driver sends a wire.WakeRelay to Relay's agent.
	Relay protocol.HostName
	MAC   string
}
