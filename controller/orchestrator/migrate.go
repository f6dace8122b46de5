package orchestrator

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Route completes a migration that a person has asked for, choosing the host if they have not.
func (o *Orchestrator) Route(request *state.Migrate) *protocol.Error {
	refuse := func(cause string) *protocol.Error {
		return protocol.Conflict.Errorf("cannot move task %d of job %d: %s", request.Task, request.Job, cause)
	}
	attempt := o.state.Running(request.Job, request.Task)
	if attempt == nil {
		return refuse("it is not running")
	}
	source := o.byName[attempt.Host]
	switch {
	case !attempt.Mobile():
		return refuse(o.state.Obstacle(attempt, source.Host, attempt.Platform))
	case attempt.Migration() != nil || attempt.Stop != "" || attempt.Started.IsZero():
		return refuse("it is starting, stopping or moving already")
	case !source.live():
		return refuse("the agent of " + string(source.Name) + " does not answer")
	}
	round := o.survey(o.hosts)
	round.Begin()
	at := slices.IndexFunc(round.Hosts, func(h *consolidation.Host) bool { return h.Name == source.Name })
	view := round.Hosts[at]
	task := &view.Tasks[slices.IndexFunc(view.Tasks, func(t consolidation.Task) bool { return t.ID == attempt.ID })]
	task.Fixed = false
	round.Hosts = slices.DeleteFunc(slices.Clone(round.Hosts), func(h *consolidation.Host) bool {
		return h.Asleep || request.Host != "" && h.Name != request.Host
	})
	move, found := round.Target(task, "it was asked for")
	candidate := func(h *Host) bool { return h != source && (request.Host == "" || h.Name == request.Host) }
	switch {
	case !found && slices.ContainsFunc(o.awaited, candidate):
		return protocol.Unavailable.Errorf("a host that might take the task is changing just now; try again")
	case !found:
		return refuse(o.whyNot(attempt, request.Host))
	case !o.scheduler.AdmitLoad(o.moves.hosts[move.To].node, task.Size.CPU, true):
		return refuse("the watt budget has no room for it on " + string(move.To.Name))
	}
	*request = *o.migrate(&move)
	o.Await(source)
	o.Await(o.moves.hosts[move.To])
	return nil
}

func (o *Orchestrator) whyNot(attempt *state.Attempt, name protocol.HostName) string {
	target := o.byName[name]
	switch {
	case name == "":
		return `no other host that is on suits it and has room; "hepor host wake" wakes one`
	case target == nil:
		return "there is no host " + string(name)
	case target.Power != protocol.PowerOn:
		return string(name) + ` is not on; "hepor host wake" wakes it`
	}
	full := "it is not ready, is kept for a waiting job, or is giving up tasks itself"
	if o.open(target) || o.state.Room(target.Host).Holds(attempt.Reserved) == 0 {
		full = "it has no room just now"
	}
	obstacle := o.state.Obstacle(attempt, target.Host, attempt.Platform)
	return string(name) + ": " + cmp.Or(obstacle, target.node.Barred(), full)
}

// watchMoves calls off a migration from or to a host that has fallen silent, or one that takes too long. One that is
// not Revocable waits for its target to speak or to be found dead, with both hosts on.
func (o *Orchestrator) watchMoves(h *Host) bool {
	if h.mobile == 0 {
		return false
	}
	proposed := false
	for _, attempt := range h.Attempts() {
		move := attempt.Migration()
		if move == nil || !move.Revocable() {
			continue
		}
		allowed := o.state.Settings.MoveDeadline
		if restart := attempt.Job().Spec.Restartable; restart != nil && !move.Live {
			allowed += cmp.Or(restart.Grace, protocol.DefaultGrace)
		}
		abort := &state.AbortMove{Host: h.Name, Attempt: attempt.ID}
		switch {
		case h.agent == Silent:
			abort.Cause = string(h.Name) + " has fallen silent"
		case o.reached(h, max(move.Target.Placed.Time, o.trust.since).Add(allowed.Std())):
			abort.Cause = "it took longer than " + allowed.String()
		default:
			continue
		}
		o.propose(h, abort)
		proposed = true
	}
	return proposed
}
