// Package host is all that an agent knows of the machine under it. Emulated hosts share a kernel, so identity, size,
// users and load come through one interface, with a real and an emulated implementation. It only reads the machine.
package host

import (
	"context"
	"net/netip"
	"time"

	"github.com/heporcloud/hepor/agent/internal/presence"
	"github.com/heporcloud/hepor/protocol"
)

// Host is a machine. Survey and Sample may hang with a mount, and each has one caller at a time. The other methods are
// quick.
type Host interface {
	Machine() protocol.MachineID
	Boot() protocol.BootID
	// Facts leaves Limits and Version empty. local is the host's own address on the way to the controllers, if known.
	Facts(local netip.Addr) protocol.HostFacts
	// Busy returns the host's cumulative CPU time. tasks is the cumulative CPU time of Hepor's tasks.
	Busy(tasks time.Duration) time.Duration
	// StartFailure says why no task can start, if that is known beforehand.
	StartFailure() error
	// Survey looks for blockers and foreign load.
	Survey(presence.Request) protocol.Conditions
	// Sample fills in the host's memory, disk, network, load average and temperatures, given its load and attempts.
	// It returns what a meter of the whole machine shows, or zero.
	Sample(ctx context.Context, stats *protocol.Stats) protocol.Watts
}
