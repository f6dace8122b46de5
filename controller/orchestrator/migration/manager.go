// Package migration moves running tasks between hosts. It owns the measured use of each task, the timing of the rounds
// of consolidation, the translation between the cluster and such a round, and the deadlines of moves under way.
//
// The choice of moves is up to package consolidation, and the steps of a move to the state and the agents. It never
// switches a host itself, but asks power management for a wake. It is pure, and only proposes commands.
package migration

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/orchestrator/power"
	"github.com/heporcloud/hepor/controller/orchestrator/workqueue"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Power is what migration needs of a power.Manager.
type Power interface {
	ViewFresh() bool
	ViewSince() state.Time
	Wake(h *power.Host, cause string) bool
}

// Health says whether a host is suspected of being broken, and so is no target.
type Health interface {
	Deprioritised(now state.Time) bool
}

// Planner chooses the moves of a round, as consolidation.Plan does.
type Planner func(round *consolidation.Round) []consolidation.Move

// Host is a host as migration sees it.
type Host struct {
	*workqueue.Item
	power  *power.Host
	node   *scheduler.Node
	health Health

	// mobile counts its attempts that could move, and draining is set while some of them wait to leave a drained host.
	mobile   int
	draining bool
	// room is what it had free for moving tasks at its last Update.
	room protocol.Resources
	// level is that of its last AssessLoad, and sampled is set if its tasks' use has been measured since.
	level   loadLevel
	sampled bool
}

// Manager is one leader's management of migrations.
type Manager struct {
	state     *state.State
	queue     *workqueue.Queue
	scheduler *scheduler.Scheduler
	power     Power
	// planner is nil for Hepor's own.
	planner Planner

	hosts  []*Host
	byName map[protocol.HostName]*Host
	// mobile and draining are the totals over all hosts. There are no rounds while no attempt could move.
	mobile, draining int

	usages   usages
	schedule schedule
	snapshot snapshot
}

// New returns a manager without hosts. A nil planner stands for consolidation.Plan.
func New(s *state.State, queue *workqueue.Queue, placer *scheduler.Scheduler, manager Power, planner Planner) *Manager {
	m := &Manager{
		state: s, queue: queue, scheduler: placer, power: manager, planner: planner,
		byName: map[protocol.HostName]*Host{}, usages: usages{},
	}
	m.snapshot = snapshot{state: s, queue: queue, scheduler: placer, usages: m.usages, byName: m.byName}
	return m
}

// Add takes on a host.
func (m *Manager) Add(host *power.Host, node *scheduler.Node, health Health) *Host {
	h := &Host{Item: host.Item, power: host, node: node, health: health}
	m.hosts, m.byName[h.Name] = append(m.hosts, h), h
	return h
}

// Remove forgets a host.
func (m *Manager) Remove(h *Host) {
	m.hosts = slices.DeleteFunc(m.hosts, func(other *Host) bool { return other == h })
	delete(m.byName, h.Name)
	m.count(h, 0, false)
}

// count keeps the totals in step with a host.
func (m *Manager) count(h *Host, mobile int, draining bool) {
	m.mobile += mobile - h.mobile
	if h.draining {
		m.draining--
	}
	if draining {
		m.draining++
	}
	h.mobile, h.draining = mobile, draining
}

// Next returns when the next round is due.
func (m *Manager) Next() state.Time {
	if m.mobile == 0 {
		return state.Never
	}
	return m.schedule.at
}

// Update follows a touched host, once the scheduler has its offer. It asks for a round when the host has been drained,
// has come up as a target, or has gained room that a drain may be waiting for.
func (m *Manager) Update(h *Host) {
	now, mobile, waiting := m.queue.Now(), 0, false
	for _, attempt := range h.Attempts() {
		if attempt.Mobile() {
			mobile++
			waiting = waiting || settled(attempt)
		}
	}
	draining, ready := waiting && h.Drain != "", h.node.Availability() == scheduler.Ready
	if draining && !h.draining || h.power.ReservedUntil() > now && ready && len(h.Attempts()) == 0 {
		m.schedule.request(now)
	}
	if m.mobile == 0 && mobile > 0 {
		m.schedule.at = now.Add(period(&m.state.Settings))
	}
	m.count(h, mobile, draining)

	var room protocol.Resources
	if (ready || h.node.Wakeable()) && h.node.Ineligible() == "" {
		room = m.state.Room(h.Host).Minus(h.power.Conditions().Foreign)
	}
	if m.draining > 0 && (room.CPU > h.room.CPU || room.Memory > h.room.Memory) {
		m.schedule.request(now)
	}
	h.room = room
}

// settled reports whether an attempt has started, and is neither stopping nor moving.
func settled(attempt *state.Attempt) bool {
	return attempt.Migration() == nil && attempt.Stop == "" && !attempt.Started.IsZero()
}

// AbortOverdue aborts a touched host's moves if the host has fallen silent or they take too long. A move that is no
// longer Revocable waits, with both hosts on, until its target reports or is found dead.
func (m *Manager) AbortOverdue(h *Host) {
	if h.mobile == 0 {
		return
	}
	for _, attempt := range h.Attempts() {
		move := attempt.Migration()
		if move == nil || !move.Revocable() {
			continue
		}
		timeout := m.state.Settings.MoveDeadline
		if restart := attempt.Job().Spec.Restartable; restart != nil && !move.Live {
			timeout += cmp.Or(restart.Grace, protocol.DefaultGrace)
		}
		switch deadline := max(move.Target.Placed.Time, m.power.ViewSince()).Add(timeout.Std()); {
		case h.power.Agent() == protocol.AgentSilent:
			h.Propose(&state.AbortMove{Host: h.Name, Attempt: attempt.ID, Cause: string(h.Name) + " has fallen silent"})
		case m.queue.Now() >= deadline:
			h.Propose(&state.AbortMove{Host: h.Name, Attempt: attempt.ID, Cause: "it took longer than " + timeout.String()})
		default:
			h.RequeueAt(deadline)
		}
	}
}
