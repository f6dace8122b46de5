package power

import (
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Fitted stores the figures that have been fitted to a host's power readings. Zero ones leave the old figure.
func (m *Manager) Fitted(h *Host, curve protocol.Curve, off, boot protocol.Watts) {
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
	h.Propose(&state.Learn{Host: h.Name, Model: model})
}

// learnBootTime takes in the length of a boot that this leader saw from its first request to its end.
func (w *waker) learnBootTime(h *Host) {
	firstTry := h.Intent.Tries == 1 || !h.seen.control.Driver.Senses()
	if h.Config.Model.Boot.Time == 0 && h.Since.Time >= w.began && firstTry {
		model := h.Learnt
		model.Boot.Time = movingAverage(model.Boot.Time, w.now().Sub(h.Since.Time))
		h.Propose(&state.Learn{Host: h.Name, Model: model})
	}
}

// learnShutdownTime takes in the length of a graceful shutdown that this leader saw from its start to its end.
func (s *sleeper) learnShutdownTime(h *Host) {
	if h.Config.Model.Shutdown.Time == 0 && h.Since.Time >= s.began && h.Intent.Phase == state.ShuttingDown {
		model := h.Learnt
		model.Shutdown.Time = movingAverage(model.Shutdown.Time, s.now().Sub(h.Since.Time))
		h.Propose(&state.Learn{Host: h.Name, Model: model})
	}
}

// movingAverage moves an average towards a new observation. An average of zero has seen none yet.
func movingAverage(average protocol.Duration, seen time.Duration) protocol.Duration {
	if average == 0 {
		return protocol.Duration(seen.Round(time.Millisecond))
	}
	return protocol.Duration((average.Std() + (seen-average.Std())/smoothing).Round(time.Millisecond))
}
