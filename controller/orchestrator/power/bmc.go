package power

import (
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// bmcView is what the leader has read from one host's BMC or outlet.
type bmcView struct {
	power protocol.Power
	// readAt is the time of the last reading, and changedAt that of the last one that differed from the one before.
	readAt, changedAt state.Time
	// failure says why the last reading failed, if it did.
	failure string
	heat    protocol.Heat
	// contradicted is set from when the agent answers although the BMC reads off, until the BMC reads on.
	contradicted bool
	// noShutdown is set once the BMC has turned out to offer no graceful shutdown. The agent then halts the host.
	noShutdown bool
}

func (b *bmcView) record(power protocol.Power, failure string, heat protocol.Heat, now state.Time) {
	if power != b.power {
		b.changedAt = now
	}
	b.contradicted = b.contradicted && (power == protocol.PowerOff || power == protocol.PowerUnknown)
	b.power, b.readAt, b.failure, b.heat = power, now, failure, heat
}

// agentAnswered says that the host is certainly running.
func (b *bmcView) agentAnswered() { b.contradicted = b.contradicted || b.power == protocol.PowerOff }

// forget drops what was learnt from a BMC that has been replaced.
func (b *bmcView) forget() {
	*b = bmcView{power: protocol.PowerUnknown, readAt: b.readAt, changedAt: b.changedAt}
}

func (b *bmcView) readsOff() bool { return b.power == protocol.PowerOff }

func (b *bmcView) readsOn() bool {
	return b.power == protocol.PowerOn || b.power == protocol.PowerBooting
}
