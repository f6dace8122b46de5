package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// migrationHandler starts and reports migrations.
type migrationHandler struct {
	core core.Replica
	jobs *jobReader
}

func (h *migrationHandler) routes(r *router) {
	route(r, "POST /v1/jobs/{id}/tasks/{task}/migrate", protocol.RoleUser, "moving a task", h.migrate)
	route(r, "GET /v1/jobs/{id}/moves/{attempt}", protocol.RoleViewer, "reading or awaiting a move", h.awaitMove)
	route(r, "GET /v1/hosts/{name}/tasks", protocol.RoleViewer, "listing a host's tasks", h.hostTasks)
}

type migrateInput struct {
	JobPath
	Task int `path:"task" minimum:"0"`
	Body protocol.MoveRequest
}

func noSuchTask(job *state.Job, task int) error {
	return protocol.NotFound.Errorf("job %d has tasks 0 to %d, and no task %d", job.ID, len(job.Tasks)-1, task)
}

func (h *migrationHandler) migrate(c call, in *migrateInput) (*body[protocol.TaskMove], error) {
	var refused error
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		if !c.Controls(&job.Submission) {
			refused = notOwnerError(c, job, "move it")
		} else if in.Task >= len(job.Tasks) {
			refused = noSuchTask(job, in.Task)
		}
	})
	if err == nil && refused == nil && in.Body.To != "" {
		err = peekHost(c, h.core, in.Body.To, func(*state.Host) {})
	}
	err = cmp.Or(err, refused)
	if err != nil {
		return nil, err
	}
	outcome, err := h.core.Do(c, c.Name, &state.Migrate{Job: in.id(), Task: in.Task, Host: in.Body.To})
	if err != nil {
		return nil, err
	}
	return answer(h.peekMove(c, in.id(), outcome.Attempt))
}

type awaitMoveInput struct {
	JobPath
	Attempt protocol.AttemptID `path:"attempt"`
	LongPoll
}

func (h *migrationHandler) awaitMove(c call, in *awaitMoveInput) (*body[protocol.TaskMove], error) {
	var move protocol.TaskMove
	err := await(c, h.core, in.timeout(), func() (_ bool, err error) {
		move, err = h.peekMove(c, in.id(), in.Attempt)
		return move.State != protocol.Moving, err
	})
	return answer(move, err)
}

func (h *migrationHandler) peekMove(c call, job protocol.JobID, id protocol.AttemptID,
) (move protocol.TaskMove, err error) {
	err = h.jobs.peek(c, job, func(job *state.Job) {
		for _, attempt := range job.Attempts() {
			if attempt.ID == id && attempt.Arrival != nil {
				move = *showMove(attempt)
			}
		}
	})
	if err == nil && move.Attempt == 0 {
		err = protocol.NotFound.Errorf("job %d has had no move to an attempt %d", job, id)
	}
	return move, err
}

// showMove returns the move that made an attempt, or nil.
func showMove(attempt *state.Attempt) *protocol.TaskMove {
	arrival := attempt.Arrival
	if arrival == nil {
		return nil
	}
	move := &protocol.TaskMove{
		Attempt: attempt.ID, Task: attempt.Task, From: arrival.From, To: attempt.Host, State: protocol.Moving,
		Live: attempt.Platform.MigratesLive(), Reason: arrival.Words(), Failure: arrival.Failure,
	}
	if arrival.Failure != "" {
		move.State = protocol.MoveFailed
	} else if !attempt.Started.IsZero() {
		move.State = protocol.Moved
	}
	if arrival.ForEnergy {
		move.Expected = new(arrival.Expected.Joules())
	}
	if arrival.Saved != nil {
		move.Saved = new(arrival.Saved.Joules())
	}
	return move
}

func moveTotals(moves *state.Moves) protocol.MoveTotals {
	return protocol.MoveTotals{
		Done: moves.Done, Failed: moves.Failed, Judged: moves.Judged, Paid: moves.Paid, Saved: moves.Saved.Joules(),
	}
}

func (h *migrationHandler) hostTasks(c call, in *hostInput) (*body[[]protocol.HostTask], error) {
	tasks, missing := []protocol.HostTask{}, noSuchHost(in.Name)
	err := h.core.Read(c, func(view core.View) {
		host := view.State().Host(in.Name)
		if host == nil {
			return
		}
		missing = nil
		for _, attempt := range host.Attempts() {
			if attempt.Current() {
				tasks = append(tasks, protocol.HostTask{
					Job: attempt.Job().ID, Task: attempt.Task, Platform: attempt.Platform, Stays: view.State().WhyImmovable(attempt),
				})
			}
		}
	})
	return answer(tasks, cmp.Or(err, missing))
}
