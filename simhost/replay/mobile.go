package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
	"github.com/heporcloud/hepor/simhost/trace"
)

const (
	// receivingShare is the part of a task's demand that loads the target of its migration.
	receivingShare = 0.1
	// gigabit is the migration rate of a fleet that names none.
	gigabit = 110 * protocol.MiB
	// sampleDelay is how long after a change of demand the engine hears of it.
	sampleDelay = 10 * time.Second
)

// task is one task of a job with a trace.Profile. Unlike a plain process, it can move.
type task struct {
	job *job
	// left is the work still to do at since, in the trace's own time, and pace how long a unit of it takes where it is.
	left, since time.Duration
	pace        float64
	// turn rises whenever the task's end is put off, which voids the one on the agenda.
	turn int
	at   *seat
}

// seat is one attempt of a task.
type seat struct {
	task     *task
	host     *host
	id       protocol.AttemptID
	platform protocol.Platform
	start    time.Duration
	state    seatState
}

type seatState int

const (
	running seatState = iota
	receiving
	halted
	gone
)

// cores returns what the task would use on a host now.
func (w *world) cores(t *task, h *host) float64 {
	logged := t.job.trace
	use := logged.Profile.Use
	if len(use) == 0 {
		return logged.Each.CPU.Cores()
	}
	share := float64(use[min(int((w.now-t.job.submitted)/trace.UseStep), len(use)-1)])
	return share * logged.Each.CPU.Cores() * float64(cmp.Or(logged.Profile.MHz, w.reference)) / float64(h.Facts.MHz)
}

// reload sets a host's load after a change of its seats or of their demands.
func (w *world) reload(h *host) {
	h.guests = 0
	for _, s := range h.seats {
		switch s.state {
		case running:
			h.guests += w.cores(s.task, h)
		case receiving:
			h.guests += receivingShare * w.cores(s.task, h)
		case halted, gone:
		}
	}
	w.redraw(h)
}

func (h *host) seat(id protocol.AttemptID) *seat {
	return h.seats[slices.IndexFunc(h.seats, func(s *seat) bool { return s.id == id })]
}

// seatTask starts a task, or gets ready to receive one.
func (w *world) seatTask(h *host, launch *core.Launch) {
	j := w.jobs[launch.Job]
	if j.tasks == nil {
		j.tasks, j.started = map[int]*task{}, w.now
	}
	s := &seat{task: j.tasks[launch.Task], host: h, id: launch.ID, platform: launch.Platform, start: w.now}
	h.seats = append(h.seats, s)
	w.running, w.lastProgress = w.running+1, w.now
	if launch.Move.Receive {
		s.state = receiving
		w.tally.migrations++
		if len(j.trace.Profile.Use) == 0 { // a VM with a measured use pays by the load on its target instead
			w.tally.energy += state.MoveEnergy(j.trace.Each.Memory)
		}
		h.agent.Listening(s.id, string(h.Name))
		return
	}
	s.task = &task{job: j, left: j.trace.Runtime}
	j.tasks[launch.Task] = s.task
	w.run(s)
	if len(j.trace.Profile.Use) > 0 {
		w.agenda.add(happening{at: max(j.submitted+roundUp(j.trace.Runtime), w.now), do: func() { w.finish(s.task) }})
		if !h.sampleDue {
			h.sampleDue = true
			w.agenda.add(happening{at: w.now + sampleDelay, do: func() { w.sample(h) }})
		}
	}
}

// run lets a task go on in a seat.
func (w *world) run(s *seat) {
	t, profile := s.task, s.task.job.trace.Profile
	s.state, t.at, t.since = running, s, w.now
	s.host.agent.Started(s.id, 0)
	if len(profile.Use) > 0 {
		return
	}
	t.pace = float64(w.reference) / float64(s.host.Facts.MHz) * cmp.Or(profile.Slowdown[s.platform], 1)
	turn := t.turn
	w.agenda.add(happening{at: w.now + roundUp(time.Duration(float64(t.left)*t.pace)), do: func() {
		if t.turn == turn {
			w.finish(t)
		}
	}})
}

func (w *world) halt(s *seat) {
	if t := s.task; s.state == running && t.pace > 0 {
		t.left, t.turn = max(t.left-time.Duration(float64(w.now-t.since)/t.pace), 0), t.turn+1
	}
	s.state = halted
}

// send copies a task's memory. A VM runs on meanwhile; a task that is restarted does not.
func (w *world) send(s *seat, move wire.Move) {
	if !move.Live {
		w.halt(s)
	}
	h := s.host
	seconds := float64(s.task.job.trace.Each.Memory) / float64(cmp.Or(h.MigrationRate, gigabit))
	takes := max(roundUp(time.Duration(seconds*float64(time.Second))), time.Millisecond)
	w.agenda.add(happening{at: w.now + takes, do: func() {
		if s.state != gone {
			w.meter(h)
			w.halt(s)
			h.agent.Sent(s.id, move.To)
			w.reload(h)
			w.stepAgent(h)
		}
	}})
}

func (w *world) finish(t *task) {
	h := t.at.host
	w.meter(h)
	w.leave(t.at, protocol.Exited)
	w.reload(h)
	w.stepAgent(h)
}

func (w *world) leave(s *seat, outcome protocol.Outcome) {
	h := s.host
	s.state, h.seats = gone, slices.DeleteFunc(h.seats, func(other *seat) bool { return other == s })
	h.agent.Finished(s.id, protocol.Result{Outcome: outcome, Runtime: protocol.Duration(w.now - s.start)})
	w.running, w.lastProgress = w.running-1, w.now
	w.log.run(s.task.job.trace.ID, h.Name, s.task.job.trace.Each.CPU, s.start, w.now)
}

// moveTasks carries out an agent's steps of migrations.
func (w *world) moveTasks(h *host, effects *core.Effects) {
	for _, id := range effects.Stop {
		if !w.stopWorker(h, id) {
			w.leave(h.seat(id), protocol.Stopped)
		}
	}
	for _, id := range effects.GoOn {
		w.run(h.seat(id))
	}
	for i := range effects.Send {
		w.send(h.seat(effects.Send[i].ID), effects.Send[i].Move)
	}
}

// stepDemand moves all VMs on to their next step of demand, for as long as the replay lasts.
func (w *world) stepDemand() {
	for _, h := range w.hosts {
		if len(h.seats) > 0 {
			w.meter(h)
			w.reload(h)
		}
	}
	w.agenda.add(happening{at: w.now + trace.UseStep, do: w.stepDemand})
	w.agenda.add(happening{at: w.now + sampleDelay, do: func() {
		for _, h := range w.hosts {
			w.sample(h)
		}
	}})
}

func (w *world) sample(h *host) {
	if h.sampleDue = false; len(h.seats) == 0 || h.sampled == w.now {
		return
	}
	h.uses, h.sampled = h.uses[:0], w.now
	for _, s := range h.seats {
		if s.state == running {
			cpu := protocol.CPU(w.cores(s.task, h)*float64(protocol.Core) + 0.5)
			h.uses = append(h.uses, engine.Use{Attempt: s.id, CPU: cpu})
		}
	}
	w.events = append(w.events, engine.Loaded{Host: h.Name, Uses: h.uses})
}
