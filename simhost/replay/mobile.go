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

// mobileRunner runs the tasks of jobs with a trace.Profile, which can migrate.
type mobileRunner struct {
	*simFleet
	*workload
}

// task is one task of a job with a trace.Profile. Unlike a plain process, it can move.
type task struct {
	job *job
	// left is the work still to do at since, in the trace's own time, and pace how long a unit of it takes where it is.
	left, since time.Duration
	pace        float64
	// generation rises whenever the task's end is postponed, which invalidates the timer that was set for it.
	generation int
	at         *attempt
}

// attempt is one attempt of a task.
type attempt struct {
	task     *task
	host     *host
	id       protocol.AttemptID
	platform protocol.Platform
	start    time.Duration
	state    attemptState
}

type attemptState int

const (
	running attemptState = iota
	receiving
	halted
	gone
)

// cores returns what the task would use on a host now.
func (r *mobileRunner) cores(t *task, h *host) float64 {
	logged := t.job.trace
	use := logged.Profile.Use
	if len(use) == 0 {
		return logged.Each.CPU.Cores()
	}
	share := float64(use[min(int((r.now-t.job.submitted)/trace.UseStep), len(use)-1)])
	return share * logged.Each.CPU.Cores() * float64(cmp.Or(logged.Profile.MHz, r.reference)) / float64(h.Facts.MHz)
}

// updateLoad sets a host's load after a change of its mobile attempts or of their demands.
func (r *mobileRunner) updateLoad(h *host) {
	h.mobileCores = 0
	for _, s := range h.attempts {
		switch s.state {
		case running:
			h.mobileCores += r.cores(s.task, h)
		case receiving:
			h.mobileCores += receivingShare * r.cores(s.task, h)
		case halted, gone:
		}
	}
	r.updateWatts(h)
}

func (h *host) attempt(id protocol.AttemptID) *attempt {
	return h.attempts[slices.IndexFunc(h.attempts, func(s *attempt) bool { return s.id == id })]
}

// start starts a task, or gets ready to receive one.
func (r *mobileRunner) start(h *host, launch *core.Launch) {
	j := r.jobs[launch.Job]
	if j.tasks == nil {
		j.tasks, j.started = map[int]*task{}, r.now
	}
	s := &attempt{task: j.tasks[launch.Task], host: h, id: launch.ID, platform: launch.Platform, start: r.now}
	h.attempts = append(h.attempts, s)
	r.running, r.lastProgress = r.running+1, r.now
	if launch.Move.Receive {
		s.state = receiving
		r.totals.migrations++
		if len(j.trace.Profile.Use) == 0 { // a VM with a measured use pays by the load on its target instead
			r.totals.energy += state.MoveEnergy(j.trace.Each.Memory)
		}
		h.agent.Listening(s.id, string(h.Name))
		return
	}
	s.task = &task{job: j, left: j.trace.Runtime}
	j.tasks[launch.Task] = s.task
	r.run(s)
	if len(j.trace.Profile.Use) > 0 {
		r.timers.add(timer{at: max(j.submitted+roundUp(j.trace.Runtime), r.now), do: func() { r.finish(s.task) }})
		if !h.sampleDue {
			h.sampleDue = true
			r.timers.add(timer{at: r.now + sampleDelay, do: func() { r.sample(h) }})
		}
	}
}

// run lets a task run in an attempt.
func (r *mobileRunner) run(s *attempt) {
	t, profile := s.task, s.task.job.trace.Profile
	s.state, t.at, t.since = running, s, r.now
	s.host.agent.Started(s.id, 0)
	if len(profile.Use) > 0 {
		return
	}
	t.pace = float64(r.reference) / float64(s.host.Facts.MHz) * cmp.Or(profile.Slowdown[s.platform], 1)
	generation := t.generation
	r.timers.add(timer{at: r.now + roundUp(time.Duration(float64(t.left)*t.pace)), do: func() {
		if t.generation == generation {
			r.finish(t)
		}
	}})
}

func (r *mobileRunner) halt(s *attempt) {
	if t := s.task; s.state == running && t.pace > 0 {
		t.left, t.generation = max(t.left-time.Duration(float64(r.now-t.since)/t.pace), 0), t.generation+1
	}
	s.state = halted
}

// send copies a task's memory. A VM runs on meanwhile; a task that is restarted does not.
func (r *mobileRunner) send(s *attempt, move wire.Move) {
	if !move.Live {
		r.halt(s)
	}
	h := s.host
	seconds := float64(s.task.job.trace.Each.Memory) / float64(cmp.Or(h.MigrationRate, gigabit))
	takes := max(roundUp(time.Duration(seconds*float64(time.Second))), time.Millisecond)
	r.timers.add(timer{at: r.now + takes, do: func() {
		if s.state != gone {
			r.meter(h)
			r.halt(s)
			h.agent.Sent(s.id, move.To)
			r.updateLoad(h)
			r.stepAgent(h)
		}
	}})
}

func (r *mobileRunner) finish(t *task) {
	h := t.at.host
	r.meter(h)
	r.leave(t.at, protocol.Exited)
	r.updateLoad(h)
	r.stepAgent(h)
}

func (r *mobileRunner) leave(s *attempt, outcome protocol.Outcome) {
	h := s.host
	s.state, h.attempts = gone, slices.DeleteFunc(h.attempts, func(other *attempt) bool { return other == s })
	h.agent.Finished(s.id, protocol.Result{Outcome: outcome, Runtime: protocol.Duration(r.now - s.start)})
	r.running, r.lastProgress = r.running-1, r.now
	r.log.run(s.task.job.trace.ID, h.Name, s.task.job.trace.Each.CPU, s.start, r.now)
}

// stepDemand moves all VMs on to their next step of demand, for as long as the replay lasts.
func (r *mobileRunner) stepDemand() {
	for _, h := range r.hosts {
		if len(h.attempts) > 0 {
			r.meter(h)
			r.updateLoad(h)
		}
	}
	r.timers.add(timer{at: r.now + trace.UseStep, do: r.stepDemand})
	r.timers.add(timer{at: r.now + sampleDelay, do: func() {
		for _, h := range r.hosts {
			r.sample(h)
		}
	}})
}

func (r *mobileRunner) sample(h *host) {
	h.sampleDue = false
	if len(h.attempts) == 0 || h.sampled == r.now {
		return
	}
	h.uses, h.sampled = h.uses[:0], r.now
	for _, s := range h.attempts {
		if s.state == running {
			cpu := protocol.CPU(r.cores(s.task, h)*float64(protocol.Core) + 0.5)
			h.uses = append(h.uses, engine.Use{Attempt: s.id, CPU: cpu})
		}
	}
	r.events = append(r.events, engine.Loaded{Host: h.Name, Uses: h.uses})
}
