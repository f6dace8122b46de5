package migration

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Route completes a migration that a person has asked for, choosing the host if they have not. It wakes no host. If it
// returns nil, the caller must propose the request.
func (m *Manager) Route(request *state.Migrate) *protocol.Error {
	refuse := func(cause string) *protocol.Error {
		return protocol.Conflict.Errorf("cannot move task %d of job %d: %s", request.Task, request.Job, cause)
	}
	attempt := m.state.Running(request.Job, request.Task)
	if attempt == nil {
		return refuse("it is not running")
	}
	source := m.byName[attempt.Host]
	switch {
	case !attempt.Mobile():
		return refuse(m.state.Obstacle(attempt, source.Host, attempt.Platform))
	case !settled(attempt):
		return refuse("it is starting, stopping or moving already")
	case !source.power.Live():
		return refuse("the agent of " + string(source.Name) + " does not answer")
	}
	move, found := m.findTarget(attempt, request.Host)
	changing := func(h *Host) bool {
		return h.Awaited() && h != source && (request.Host == "" || h.Name == request.Host)
	}
	if !found && slices.ContainsFunc(m.hosts, changing) {
		return protocol.Unavailable.Errorf("a host that might take the task is changing just now; try again")
	}
	if !found {
		return refuse(m.whyNoTarget(attempt, request.Host))
	}
	target := m.snapshot.hosts[move.To]
	if admitted := m.scheduler.AdmitLoad(target.node, move.Task.Size.CPU, true); !admitted {
		return refuse("the watt budget has no room for it on " + string(target.Name))
	}
	*request = *m.command(&move)
	source.Await()
	target.Await()
	return nil
}

// findTarget returns the best move of an attempt to a host that is on: the named one, or any if the name is empty.
func (m *Manager) findTarget(attempt *state.Attempt, name protocol.HostName) (consolidation.Move, bool) {
	round := m.snapshot.build(m.hosts)
	round.Begin()
	at := slices.IndexFunc(round.Hosts, func(h *consolidation.Host) bool { return h.Name == attempt.Host })
	source := round.Hosts[at]
	task := &source.Tasks[slices.IndexFunc(source.Tasks, func(t consolidation.Task) bool { return t.ID == attempt.ID })]
	task.Fixed = false
	round.Hosts = slices.DeleteFunc(slices.Clone(round.Hosts), func(h *consolidation.Host) bool {
		return h.Asleep || name != "" && h.Name != name
	})
	return round.Target(task, "it was asked for")
}

// whyNoTarget explains a failure of findTarget.
func (m *Manager) whyNoTarget(attempt *state.Attempt, name protocol.HostName) string {
	target := m.byName[name]
	switch {
	case name == "":
		return `no other host that is on suits it and has room; "hepor host wake" wakes one`
	case target == nil:
		return "there is no host " + string(name)
	case target.Power != protocol.PowerOn:
		return string(name) + ` is not on; "hepor host wake" wakes it`
	}
	otherwise := "it is not ready, is kept for a waiting job, or is giving up tasks itself"
	if target.acceptsMoves(m.queue.Now()) || m.state.Room(target.Host).Holds(attempt.Reserved) == 0 {
		otherwise = "it has no room just now"
	}
	obstacle := m.state.Obstacle(attempt, target.Host, attempt.Platform)
	return string(name) + ": " + cmp.Or(obstacle, target.node.Ineligible(), otherwise)
}
