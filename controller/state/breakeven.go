package state

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// NeverPays is the break-even time of a host that draws no less when off than when idle.
const NeverPays = 100 * 365 * 24 * time.Hour

// BreakEven returns the time for which a host must be unneeded before a sleep saves energy.
func BreakEven(model *protocol.PowerModel) time.Duration {
	gain := model.Watts.Idle() - model.OffWatts
	if gain <= 0 {
		return NeverPays
	}
	seconds := min(float64(SwitchingCost(model).Joules())/float64(gain), NeverPays.Seconds())
	return time.Duration(seconds * float64(time.Second)).Round(time.Millisecond)
}

// WattsPerWork returns what one core-MHz costs on h at full load, beyond its draw when off. Less is more efficient.
func (h *Host) WattsPerWork() float64 {
	return float64(h.model.Watts.Peak()-h.model.OffWatts) / (h.Facts.Capacity.CPU.Cores() * float64(h.Facts.MHz))
}
