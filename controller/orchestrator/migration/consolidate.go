package migration

import (
	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Consolidate runs a round, or one sector of it, if that is due. Where migration is off, in advise mode and in a
// freeze, it only moves tasks off drained hosts.
func (m *Manager) Consolidate() {
	now, settings := m.queue.Now(), &m.state.Settings
	if now < m.Next() {
		return
	}
	if len(m.queue.Proposed()) > 0 || !m.power.ViewFresh() { // the round must see what is being decided now
		m.schedule.at = now.Add(postponement)
		return
	}
	sector := m.schedule.nextSector(m.hosts, now, period(settings))
	round := m.snapshot.build(sector)
	if len(sector) < len(m.hosts) {
		round.MaxSearches = sectorSearches
	}
	round.DrainOnly = settings.Migration == protocol.MigrateNever || settings.Mode != protocol.Act || m.state.Freeze != nil
	plan := consolidation.Plan
	if m.planner != nil && !round.DrainOnly {
		plan = m.planner
	}
	m.propose(plan(round))
}

// propose starts a plan's moves, and wakes the targets that are asleep. A host is emptied wholly or not at all, so if
// one of its moves must wait for a boot or for the watt budget, all do, and the next round plans them again.
func (m *Manager) propose(plan []consolidation.Move) {
	postponed, first := map[*consolidation.Host]bool{}, true
	for i := range plan {
		move := &plan[i]
		if move.To.Asleep {
			postponed[move.From] = true
			continue
		}
		admitted := m.scheduler.AdmitLoad(m.snapshot.hosts[move.To].node, move.Task.Size.CPU, first)
		postponed[move.From], first = postponed[move.From] || !admitted, false
	}
	// A round does not know which ports its moves take, so a target gets only one task with ports.
	portsGiven := map[*consolidation.Host]bool{}
	for i := range plan {
		move := &plan[i]
		attempt, target := m.snapshot.attempts[move.Task.ID], m.snapshot.hosts[move.To]
		switch needsPorts := len(attempt.Job().Spec.Ports) > 0; {
		case move.To.Asleep:
			m.wakeTarget(target, attempt)
		case postponed[move.From] && (move.Purpose == consolidation.ToSave || len(m.state.Settings.Budgets) > 0):
		case needsPorts && portsGiven[move.To]:
		default:
			portsGiven[move.To] = portsGiven[move.To] || needsPorts
			m.snapshot.hosts[move.From].Await()
			target.Propose(m.command(move))
		}
	}
}

// wakeTarget wakes a host, and keeps it on until a round has had the chance to use it.
func (m *Manager) wakeTarget(h *Host, attempt *state.Attempt) {
	if h.Awaited() || !h.node.Wakeable() {
		return
	}
	if woken := m.power.Wake(h.power, "a task of job "+attempt.Job().ID.String()+" is to move there"); woken {
		h.power.Reserve(m.queue.Now().Add(2*h.Model().Boot.Time.Std() + reservedRounds*roundGap))
	}
}

// command returns the command for a move of the latest snapshot, and counts its load against the watt budgets.
func (m *Manager) command(move *consolidation.Move) *state.Migrate {
	attempt := m.snapshot.attempts[move.Task.ID]
	m.scheduler.Expect(m.snapshot.hosts[move.To].node, attempt.Reserved.CPU)
	return &state.Migrate{
		Job: attempt.Job().ID, Task: attempt.Task, Host: move.To.Name, Platform: move.Platform,
		Attempt: m.scheduler.NextAttempts(1),
		Arrival: state.Arrival{
			Cause: string(move.Purpose), ForEnergy: move.Purpose == consolidation.ToSave, Cost: move.Task.Cost.Milli(),
			Gain: move.Gain.Milli(), Expected: move.Saving.Milli(),
		},
	}
}
