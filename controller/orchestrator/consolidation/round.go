// Package consolidation chooses migrations: to clear drained hosts, to relieve overloaded ones, and to empty those
// whose tasks would cost less elsewhere, after Algorithms 2 to 4 of the HeporCloud paper.
//
// It is a pure function of plain values. It knows no cluster, and nothing of how a migration is done.
package consolidation

import (
	"math"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Work is CPU demand in cores times MHz, which can be compared between hosts.
type Work float64

// WorkOf returns the work that some CPU does at a clock.
func WorkOf(cpu protocol.CPU, clock protocol.MHz) Work { return Work(cpu.Cores() * float64(clock)) }

// Demand is uncertain work. The demands of tasks are taken to be independent, so they add.
type Demand struct {
	Mean Work
	// Variance is in the square of Work.
	Variance float64
}

// Plus returns the sum of two demands.
func (d Demand) Plus(other Demand) Demand {
	return Demand{d.Mean + other.Mean, d.Variance + other.Variance}
}

// Minus returns d without one of its parts.
func (d Demand) Minus(part Demand) Demand {
	return Demand{d.Mean - part.Mean, max(d.Variance-part.Variance, 0)}
}

// Within returns the work that d exceeds only by more than so many standard deviations.
func (d Demand) Within(deviations float64) Work {
	return d.Mean + Work(deviations*math.Sqrt(d.Variance))
}

// Task is a running task, or one that is on its way to its host.
type Task struct {
	ID       protocol.AttemptID
	Size     protocol.Resources
	Platform protocol.Platform
	// Demand is all of Size for a task that has not been measured or may not be oversubscribed. Latest is its last use.
	Demand Demand
	Latest Work
	// Busy marks a task that uses all its cores, and so runs longer on a slower host.
	Busy      bool
	Remaining time.Duration
	// Cost and Takes are the energy and the time that moving it would take.
	Cost  protocol.Joules
	Takes time.Duration
	// Fixed tasks cannot move now. Those that are CoolingDown have just moved, and do not move again just to save energy.
	Fixed, CoolingDown bool

	host *Host
}

// Host is a host that has tasks or could take some.
type Host struct {
	Name protocol.HostName
	// Cores is its capacity, and Clock the frequency at which it runs now.
	Cores protocol.CPU
	Clock protocol.MHz
	Model *protocol.PowerModel
	// Tasks leave out those that are moving away.
	Tasks []Task
	// Room is what the host may still promise, and Foreign the work that is not Hepor's.
	Room    protocol.Resources
	Foreign Work

	// Open hosts may take tasks. One that is Asleep must be woken first.
	Open, Asleep bool
	// Drained hosts give up what they can, whatever it costs.
	Drained bool
	// Needed hosts would not sleep if they were emptied.
	Needed bool

	// These include the booked moves. busyUntil is the longest remaining time of the tasks.
	demand    Demand
	latest    Work
	tasks     int
	busyUntil time.Duration
	// A host is either a target or a source of a round's moves, never both.
	isTarget, isSource bool
}

// Capacity returns the work that the host can do.
func (h *Host) Capacity() Work { return WorkOf(h.Cores, h.Clock) }

// Route is how a task could go to a host.
type Route struct {
	Platform protocol.Platform
	// Slowdown is how many times as long a Busy task would run there.
	Slowdown float64
}

// Round is the input of one round.
type Round struct {
	Hosts []*Host
	// Route reports whether a task could run on a host, room aside.
	Route func(task *Task, to *Host) (Route, bool)
	// Budget is how many migrations may begin.
	Budget int
	// Oversubscribed says that Room may hold more cores than a host has, so that demand must be watched.
	Oversubscribed bool
	// DrainOnly leaves overloaded and underused hosts alone.
	DrainOnly bool
	// MaxSearches, if set, is the number of searches for a target after which the round begins on no further host.
	MaxSearches int

	searches int
}

// Purpose is why a task moves.
type Purpose string

// The purposes.
const (
	ToDrain   Purpose = "its host is drained"
	ToRelieve Purpose = "its host is overloaded"
	ToSave    Purpose = "its host can then sleep"
)

// Move is one migration.
type Move struct {
	Task     *Task
	From, To *Host
	Route
	Purpose Purpose
	// Gain is what the move saves for as long as the task stays, and Saving the expected total, less Task.Cost.
	Gain   protocol.Watts
	Saving protocol.Joules

	// These are the target's before Book, for Unbook.
	busyUntil time.Duration
	wasTarget bool
}

// Begin readies a round for Target, Propose, Book and Evaluate.
func (r *Round) Begin() {
	for _, h := range r.Hosts {
		h.demand, h.tasks, h.busyUntil, h.isTarget, h.isSource = Demand{Mean: h.Foreign}, len(h.Tasks), 0, false, false
		h.latest = h.Foreign
		for i := range h.Tasks {
			task := &h.Tasks[i]
			h.latest += task.Latest
			task.host, h.demand, h.busyUntil = h, h.demand.Plus(task.Demand), max(h.busyUntil, task.Remaining)
		}
	}
}

// demandOn returns what a task would ask of a host. A busy one takes its cores at any clock.
func (t *Task) demandOn(h *Host) Demand {
	if t.Busy {
		return Demand{Mean: t.Demand.Mean * Work(h.Clock) / Work(t.host.Clock), Variance: t.Demand.Variance}
	}
	return t.Demand
}

// Propose returns the move of a task to a host, if the host is open, has the room and suits it.
func (r *Round) Propose(task *Task, to *Host, purpose Purpose) (Move, bool) {
	if task.Fixed || !to.Open || to == task.host || to.Room.CPU < task.Size.CPU || to.Room.Memory < task.Size.Memory {
		return Move{}, false
	}
	route, ok := r.Route(task, to)
	if !task.Busy {
		route.Slowdown = 1
	}
	return Move{Task: task, From: task.host, To: to, Route: route, Purpose: purpose}, ok
}

// Book counts a move's load on its target from now on, so that several moves cannot overfill one host.
func (m *Move) Book() {
	from, to, task := m.From, m.To, m.Task
	m.busyUntil, m.wasTarget = to.busyUntil, to.isTarget
	from.latest, to.latest = from.latest-task.Latest, to.latest+task.Latest
	from.demand, from.tasks, task.Fixed = from.demand.Minus(task.Demand), from.tasks-1, true
	to.demand, to.tasks, to.Room = to.demand.Plus(task.demandOn(to)), to.tasks+1, to.Room.Minus(task.Size)
	to.busyUntil, to.isTarget = max(to.busyUntil, m.timeOnTarget()), true
}

// Unbook takes back the latest move that was booked.
func (m *Move) Unbook() {
	from, to, task := m.From, m.To, m.Task
	from.demand, from.tasks, task.Fixed = from.demand.Plus(task.Demand), from.tasks+1, false
	to.demand, to.tasks, to.Room = to.demand.Minus(task.demandOn(to)), to.tasks-1, to.Room.Plus(task.Size)
	from.latest, to.latest = from.latest+task.Latest, to.latest-task.Latest
	to.busyUntil, to.isTarget = m.busyUntil, m.wasTarget
}

// timeOnTarget returns how long the task is expected to run on its target.
func (m *Move) timeOnTarget() time.Duration {
	return protocol.ScaleDuration(max(m.Task.Remaining-m.Task.Takes, 0), m.Slowdown)
}
