package engine_test

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// copyTime is how long a modelled machine takes to send a task.
const copyTime = 10 * time.Second

// goOn runs a task for what is left of its time.
func (m *machine) goOn(t *task) {
	m.meter()
	t.halted, t.resumed = false, m.w.now
	t.spells++
	m.w.checkRunning(m, t)
	spell := t.spells
	m.then(t.left, func() {
		if t.spells == spell {
			m.finish(t.ID, t.result)
		}
	})
}

func (m *machine) halt(t *task) {
	m.meter()
	if !t.halted {
		t.halted, t.left = true, t.left-(m.w.now-t.resumed)
		t.spells++
	}
}

// listen readies the new attempt of a migration.
func (m *machine) listen(t *task) {
	m.then(time.Second, func() {
		if m.faults[cannotStart] {
			m.finish(t.ID, protocol.Result{Outcome: protocol.HostFault, Message: "the disk is full"})
			return
		}
		m.meter()
		m.inform(t, func() { m.core.Listening(t.ID, string(m.name)) })
	})
}

// send copies a task, which runs meanwhile only if it moves live.
func (m *machine) send(id protocol.AttemptID, move wire.Move) {
	t, peer := m.task(id), m.w.machine(move.Address)
	if t == nil {
		return
	}
	t.sending = move.To
	if !move.Live {
		m.halt(t)
	}
	if m.faults[neverConverges] {
		return
	}
	m.then(copyTime, func() {
		if m.task(id) == nil || t.sending != move.To {
			return
		}
		if target := peer.task(move.To); target != nil && !m.faults[cannotSend] {
			m.halt(t)
			target.left, target.result, target.arrived = t.left, t.result, true
			m.inform(t, func() { m.core.Sent(id, move.To) })
		} else {
			m.resume(id)
			m.inform(t, func() { m.core.Unsent(id, move.To, "the connection broke") })
		}
	})
}

// resume answers core.Effects.Resume.
func (m *machine) resume(id protocol.AttemptID) {
	t := m.task(id)
	switch {
	case t == nil:
	case t.spells > 0:
		t.sending = 0
		if t.halted {
			m.goOn(t)
		}
	case !t.arrived || m.faults[cannotResume]:
		m.then(0, func() { m.finish(id, protocol.Result{Outcome: protocol.HostFault, Message: "it cannot be resumed"}) })
	default:
		m.goOn(t)
		m.announce(t)
	}
}

func (m *machine) announce(t *task) {
	m.then(0, func() { m.inform(t, func() { m.core.Started(t.ID, 1000+int(t.ID%1000)) }) })
}

// use is the CPU that a task takes now: all that it has reserved, unless the scenario has said otherwise.
func (m *machine) use(t *task) protocol.CPU {
	if use, set := m.w.uses[t.Job]; t.halted {
		return 0
	} else if set {
		return use
	}
	if need, measured := m.need(t); measured {
		return need.CPU
	}
	return t.spec.Cores
}

func (m *machine) load() (load protocol.CPU) {
	for _, t := range m.tasks {
		load += m.use(t)
	}
	return load
}

// sample tells the engine what the tasks use, as often as engine.Loaded asks.
func (m *machine) sample(v *view) {
	load := m.load()
	if len(m.tasks) == 0 || m.w.now-v.loadedAt < 5*time.Minute && 10*max(load-v.load, v.load-load) < m.facts.Capacity.CPU {
		return
	}
	loaded := engine.Loaded{Host: m.name}
	for _, t := range m.tasks {
		use := engine.Use{Attempt: t.ID, CPU: m.use(t)}
		if need, measured := m.need(t); measured && m.w.chaos != nil { // scenarios send their own samples of memory
			use.Memory = need.Memory
		}
		loaded.Uses = append(loaded.Uses, use)
	}
	v.load, v.loadedAt = load, m.w.now
	m.w.tell(loaded)
}

// showMoves adds the totals to the transcript.
func (w *world) showMoves() {
	moves := &w.state.Moves
	w.say("? %d moves done and %d failed; %d of %d paid, saving %v",
		moves.Done, moves.Failed, moves.Paid, moves.Judged, moves.Saved.Joules())
}

// showCopies adds to the transcript where tasks really are, whatever the cluster believes.
func (w *world) showCopies() {
	var copies []string
	for _, m := range w.machines {
		for _, t := range m.tasks {
			word := map[bool]string{false: "running", true: "halted"}[t.halted]
			copies = append(copies, "job "+t.Job.String()+" "+word+" on "+string(m.name)+" as a "+string(t.Platform))
		}
	}
	slices.Sort(copies)
	w.say("? %s", cmp.Or(strings.Join(copies, "; "), "nothing runs"))
}
