package migration

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Use is a sample of what one attempt uses.
type Use struct {
	Attempt protocol.AttemptID
	// CPU is the mean since the sample before.
	CPU protocol.CPU
	// Memory is what it holds now.
	Memory protocol.Bytes
}

// usages holds the measured CPU use of tasks. It follows a task through its migrations.
type usages map[taskKey]*usage

type taskKey struct {
	job  protocol.JobID
	task int
}

type usage struct {
	consolidation.Usage
	// at is the time of the last sample.
	at state.Time
}

func keyOf(attempt *state.Attempt) taskKey { return taskKey{attempt.Job().ID, attempt.Task} }

// add takes in the CPU that an attempt has used since its last sample, on a host with this clock.
func (all usages) add(attempt *state.Attempt, cpu protocol.CPU, clock protocol.MHz, now state.Time) {
	u := all[keyOf(attempt)]
	if u == nil {
		u = &usage{at: min(attempt.Placed.Time, now.Add(-time.Second))}
		all[keyOf(attempt)] = u
	}
	u.Add(consolidation.WorkOf(cpu, clock), consolidation.WorkOf(attempt.Reserved.CPU, clock), now.Sub(u.at))
	u.at = now
}

// demand returns what an attempt counts as on its host, and its last use.
func (all usages) demand(attempt *state.Attempt, clock protocol.MHz) (consolidation.Demand, consolidation.Work) {
	size := consolidation.WorkOf(attempt.Reserved.CPU, clock)
	switch u := all[keyOf(attempt)]; {
	case u == nil:
		return consolidation.Demand{Mean: size}, size
	case attempt.Job().Spec.Interactive:
		return consolidation.Demand{Mean: size}, u.Latest
	default:
		return u.Demand(size), u.Latest
	}
}

// Loaded takes in what a host's attempts have used.
func (m *Manager) Loaded(h *Host, uses []Use) {
	for _, use := range uses {
		attempt := h.Attempt(use.Attempt)
		if attempt != nil && attempt.Current() && (oversubscribed(m.state) || attempt.Mobile()) {
			m.usages.add(attempt, use.CPU, h.Clock(), m.queue.Now())
		}
	}
	h.sampled = true
	h.Touch()
}

// Ended drops what was measured of an attempt that ends its task.
func (m *Manager) Ended(attempt *state.Attempt) {
	if len(m.usages) > 0 && attempt.Current() {
		delete(m.usages, keyOf(attempt))
	}
}

// JobChanged drops what is left of a job that has ended. No agent reports the end of a task that was lost.
func (m *Manager) JobChanged(job *state.Job) {
	if len(m.usages) > 0 && job.State.Ended() {
		for task := range job.Tasks {
			delete(m.usages, taskKey{job.ID, task})
		}
	}
}

// loadLevel is where a host's load is against Settings.LowLoad and Settings.HighLoad.
type loadLevel int

const (
	normalLoad loadLevel = iota
	lowLoad
	highLoad
)

func oversubscribed(s *state.State) bool { return s.Settings.Oversubscribe > 1 }

// AssessLoad asks for a round if a host's load has crossed a threshold or exceeds its capacity. It returns the CPU that
// the host's tasks have reserved beyond their likely use, where oversubscription lets that be promised again.
func (m *Manager) AssessLoad(h *Host) (slack protocol.CPU) {
	if m.mobile == 0 && !oversubscribed(m.state) || h.Facts.Capacity.CPU == 0 {
		return 0
	}
	var total consolidation.Demand
	latest := consolidation.WorkOf(h.power.Conditions().Foreign.CPU, h.Clock())
	for _, attempt := range h.Attempts() {
		demand, used := m.usages.demand(attempt, h.Clock())
		total, latest = total.Plus(demand), latest+used
	}
	settings, load := &m.state.Settings, float64(latest/consolidation.WorkOf(h.Facts.Capacity.CPU, h.Clock()))
	level := normalLoad
	if load < settings.LowLoad && len(h.Attempts()) > 0 {
		level = lowLoad
	} else if load > settings.HighLoad {
		level = highLoad
	}
	if level != h.level && level != normalLoad || load > 1 && h.sampled {
		m.schedule.request(m.queue.Now())
	}
	h.level, h.sampled = level, false
	if !oversubscribed(m.state) {
		return 0
	}
	likely := float64(total.Within(consolidation.PlaceMargin)) / float64(h.Clock()) * float64(protocol.Core)
	return max(h.Reserved().CPU-protocol.CPU(likely), 0)
}
