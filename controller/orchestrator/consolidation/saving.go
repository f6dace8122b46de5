package consolidation

import (
	"github.com/heporcloud/hepor/protocol"
)

// idleGain returns the watts that the host would save by sleeping instead of idling.
func (h *Host) idleGain() protocol.Watts {
	if h.Needed {
		return 0
	}
	return h.Model.Watts.Idle() - h.Model.OffWatts
}

// dynamic returns the watts that some work adds on top of other work.
func (h *Host) dynamic(base, work Work) protocol.Watts {
	capacity := h.Capacity()
	return h.Model.Watts.At(float64((base+work)/capacity)) - h.Model.Watts.At(float64(base/capacity))
}

// wattsOnTarget returns what a move that is not yet booked adds on its target: the task's own watts, and the idle watts
// for as long as it outlasts the other tasks there. It is per second that the task would have run on its source.
func (m *Move) wattsOnTarget() protocol.Watts {
	to := m.To
	watts := to.dynamic(to.demand.Mean, m.Task.demandOn(to).Mean)
	if stay := m.timeOnTarget(); stay > to.busyUntil {
		watts += to.idleGain() * protocol.Watts(float64(stay-to.busyUntil)/float64(stay))
	}
	return watts * protocol.Watts(m.Slowdown)
}

// wattsOnSource returns what a task costs where it is. The host's idle watts are shared by remaining time, so that the
// shares add up to what emptying it saves.
func (t *Task) wattsOnSource() protocol.Watts {
	h := t.host
	var total, longest float64 // a sum of durations could overflow
	var work Work
	for i := range h.Tasks {
		other := &h.Tasks[i]
		left := float64(other.Remaining)
		total, longest, work = total+left, max(longest, left), work+other.Demand.Mean
	}
	own := h.dynamic(h.Foreign, work) * protocol.Watts(t.Demand.Mean/max(work, 1))
	return own + h.idleGain()*protocol.Watts(longest/max(total, 1))
}

// Evaluate fills in what a move that is not yet booked would gain if its whole host were emptied.
func (m *Move) Evaluate() {
	m.Gain = m.Task.wattsOnSource() - m.wattsOnTarget()
	m.Saving = m.Gain.Over(max(m.Task.Remaining-m.Task.Takes, 0)) - m.Task.Cost
	if m.To.Asleep && m.To.tasks == 0 {
		m.Saving -= m.To.Model.Boot.Energy() + m.To.Model.Shutdown.Energy()
	}
}
