package orchestrator

import (
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Use is the mean CPU that one attempt has used.
type Use struct {
	Attempt protocol.AttemptID
	CPU     protocol.CPU
	// Memory is what it holds.
	Memory protocol.Bytes
}

// taskKey follows a task through its migrations.
type taskKey struct {
	job  protocol.JobID
	task int
}

type usage struct {
	consolidation.Usage
	at state.Time
}

func keyOf(attempt *state.Attempt) taskKey { return taskKey{attempt.Job().ID, attempt.Task} }

func (o *Orchestrator) oversubscribed() bool { return o.state.Settings.Oversubscribe > 1 }

// Loaded takes in what a host's attempts have used.
func (o *Orchestrator) Loaded(h *Host, uses []Use) {
	o.resize(h, uses)
	for _, use := range uses {
		attempt := h.Attempt(use.Attempt)
		if attempt == nil || !attempt.Current() || !o.oversubscribed() && !attempt.Mobile() {
			continue
		}
		u := o.usages[keyOf(attempt)]
		if u == nil {
			u = &usage{at: min(attempt.Placed.Time, o.now.Add(-time.Second))}
			o.usages[keyOf(attempt)] = u
		}
		clock := h.Facts.MHz
		u.Add(consolidation.WorkOf(use.CPU, clock), consolidation.WorkOf(attempt.Reserved.CPU, clock), o.now.Sub(u.at))
		u.at = o.now
	}
	h.sampled = true
	o.touch(h)
}

// forgetUsage drops what was measured of an attempt that ends its task.
func (o *Orchestrator) forgetUsage(attempt *state.Attempt) {
	if len(o.usages) > 0 && attempt.Current() {
		delete(o.usages, keyOf(attempt))
	}
}

// forgetUsages drops what is left of a job that has ended. No agent reports the end of a task that was lost.
func (o *Orchestrator) forgetUsages(job *state.Job) {
	if len(o.usages) > 0 && job.State.Ended() {
		for task := range job.Tasks {
			delete(o.usages, taskKey{job.ID, task})
		}
	}
}

// demand returns what an attempt counts as on its host, and its last use.
func (o *Orchestrator) demand(attempt *state.Attempt, clock protocol.MHz) (consolidation.Demand, consolidation.Work) {
	size := consolidation.WorkOf(attempt.Reserved.CPU, clock)
	u := o.usages[keyOf(attempt)]
	switch {
	case u == nil:
		return consolidation.Demand{Mean: size}, size
	case attempt.Job().Spec.Interactive:
		return consolidation.Demand{Mean: size}, u.Latest
	default:
		return u.Demand(size), u.Latest
	}
}

// weighLoad returns the CPU that a host's tasks have reserved beyond their likely use, where that may be promised
// again. It asks for a round of consolidation when the host's load has crossed a threshold.
func (o *Orchestrator) weighLoad(h *Host) protocol.CPU {
	if o.moves.mobile == 0 && !o.oversubscribed() || h.Facts.Capacity.CPU == 0 {
		return 0
	}
	var total consolidation.Demand
	latest := consolidation.WorkOf(h.conditions.Foreign.CPU, h.Facts.MHz)
	for _, attempt := range h.Attempts() {
		demand, used := o.demand(attempt, h.Facts.MHz)
		total, latest = total.Plus(demand), latest+used
	}
	settings, load := &o.state.Settings, float64(latest/consolidation.WorkOf(h.Facts.Capacity.CPU, h.Facts.MHz))
	band := 0
	if load < settings.LowLoad && len(h.Attempts()) > 0 {
		band = -1
	} else if load > settings.HighLoad {
		band = 1
	}
	if band != h.band && band != 0 || load > 1 && h.sampled {
		o.moves.soon(o)
	}
	if h.band, h.sampled = band, false; !o.oversubscribed() {
		return 0
	}
	likely := float64(total.Within(consolidation.PlaceMargin)) / float64(h.Facts.MHz) * float64(protocol.Core)
	return max(h.Reserved().CPU-protocol.CPU(likely), 0)
}
