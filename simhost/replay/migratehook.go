package replay

import (
	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/protocol"
)

// Task is what Policy.Migrate may know of a running task.
type Task struct {
	Size protocol.Resources
	// MHz is the CPU that it used last, in cores times MHz.
	MHz float64
	// Platform is the one that it runs on.
	Platform protocol.Platform
	// Movable is false for a task that cannot move at all, or not just now.
	Movable bool

	task *consolidation.Task
	host *Host
}

// Round is a round of consolidation, for Policy.Migrate. It is valid only during the call.
type Round struct {
	// Hosts are those with tasks, then the empty ones that are on, then the most frugal of those that are asleep.
	Hosts []*Host

	round *consolidation.Round
	moves []consolidation.Move
	// shifts holds each of moves as the hook made it.
	shifts []shift
}

type shift struct {
	task *Task
	to   *Host
}

// Fits reports whether a task could move to a host: the host takes work, suits it and has the room.
func (r *Round) Fits(task *Task, to *Host) bool {
	_, ok := r.propose(task, to, consolidation.ToSave)
	return ok
}

func (r *Round) propose(task *Task, to *Host, purpose consolidation.Purpose) (consolidation.Move, bool) {
	if task == nil || task.task == nil || to == nil || to.inRound == nil {
		return consolidation.Move{}, false
	}
	return r.round.Propose(task.task, to.inRound, purpose)
}

// Move plans a migration if it Fits, and updates both hosts' Load. toSave says that it is meant to let its host sleep,
// and has it judged as to whether it paid. A sleeping target is woken, and the move left for a later round.
func (r *Round) Move(task *Task, to *Host, toSave bool) bool {
	purpose := consolidation.ToRelieve
	if toSave {
		purpose = consolidation.ToSave
	}
	move, ok := r.propose(task, to, purpose)
	if ok {
		move.Evaluate()
		move.Book()
		r.moves, r.shifts = append(r.moves, move), append(r.shifts, shift{task, to})
		task.shift(to, -1)
	}
	return ok
}

// Undo takes back the latest Move that still stands, if there is one.
func (r *Round) Undo() {
	if last := len(r.moves) - 1; last >= 0 {
		r.moves[last].Unbook()
		r.shifts[last].task.shift(r.shifts[last].to, 1)
		r.moves, r.shifts = r.moves[:last], r.shifts[:last]
	}
}

func (t *Task) shift(to *Host, sign float64) {
	t.host.Load += sign * t.MHz / float64(t.host.inRound.Capacity())
	to.Load -= sign * t.MHz / float64(to.inRound.Capacity())
	t.Movable = sign > 0
}

// migrateHook shows a round to a policy.
func migrateHook(
	migrate func(*Round), view func(protocol.HostName) *Host,
) func(*consolidation.Round) []consolidation.Move {
	return func(round *consolidation.Round) []consolidation.Move {
		round.Begin()
		r := &Round{round: round}
		for _, h := range round.Hosts {
			v := view(h.Name)
			v.inRound, v.Load, v.Tasks = h, 0, make([]*Task, len(h.Tasks))
			tasks := make([]Task, len(h.Tasks))
			for i := range h.Tasks {
				t := &h.Tasks[i]
				tasks[i] = Task{Size: t.Size, MHz: float64(t.Latest), Platform: t.Platform, Movable: !t.Fixed, task: t, host: v}
				v.Tasks[i], v.Load = &tasks[i], v.Load+float64(t.Latest/h.Capacity())
			}
			r.Hosts = append(r.Hosts, v)
		}
		shown := append([]*Host(nil), r.Hosts...)
		migrate(r)
		for _, v := range shown {
			v.inRound, v.Load, v.Tasks = nil, 0, nil
		}
		return r.moves
	}
}
