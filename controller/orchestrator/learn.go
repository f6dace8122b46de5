package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Fitted stores what has been made of a host's readings.
func (o *Orchestrator) Fitted(h *Host, curve protocol.Curve, off, boot protocol.Watts) {
	model := h.Learnt
	if curve != nil {
		model.Watts = curve
	}
	if off > 0 {
		model.OffWatts = off
	}
	if boot > 0 {
		model.Boot.Watts = boot
	}
	o.propose(h, &state.Learn{Host: h.Name, Model: model})
}

// learnBoot takes in the length of a boot that this leader saw from its first request to its end.
func (o *Orchestrator) learnBoot(h *Host) {
	if h.Config.Model.Boot.Time == 0 && h.Since.Time >= o.began && (h.Intent.Tries == 1 || !h.control.Driver.Senses()) {
		model := h.Learnt
		model.Boot.Time = blend(model.Boot.Time, o.now.Sub(h.Since.Time))
		o.propose(h, &state.Learn{Host: h.Name, Model: model})
	}
}

func (o *Orchestrator) learnShutdown(h *Host) {
	if h.Config.Model.Shutdown.Time == 0 && h.Since.Time >= o.began && h.Intent.Phase == state.ShuttingDown {
		model := h.Learnt
		model.Shutdown.Time = blend(model.Shutdown.Time, o.now.Sub(h.Since.Time))
		o.propose(h, &state.Learn{Host: h.Name, Model: model})
	}
}

// blend moves an average a third of the way to a new observation.
func blend(average protocol.Duration, seen time.Duration) protocol.Duration {
	if average == 0 {
		return protocol.Duration(seen.Round(time.Millisecond))
	}
	return protocol.Duration((average.Std() + (seen-average.Std())/3).Round(time.Millisecond))
}
