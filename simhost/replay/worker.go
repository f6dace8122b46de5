package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// worker is one attempt of a task with a trace.Usage. It uses what its trace says, up to what it asked for, and its
// pace depends on its neighbours.
type worker struct {
	job   *job
	usage *trace.Usage
	id    protocol.AttemptID
	start time.Duration

	// step is the index of the step under way, and left the seconds of it that remain, in the trace's own time.
	step int
	left float64
	// cores are in use now, and pace is how long a second of the trace takes.
	cores, pace    float64
	depends, takes shared

	// cpu is in core-seconds, and toldCPU what it was at toldAt, the last sample. recent is the peak since then.
	cpu, toldCPU float64
	toldAt       time.Duration
	peak, recent protocol.Bytes
}

// crew is a host's workers.
type crew struct {
	workers []*worker
	// cores are those that the workers demand, and worked the time up to which their progress is booked.
	cores  float64
	worked time.Duration
	// turn rises whenever the paces change, which voids what is on the agenda.
	turn int
	// sampleAt is when the engine next hears of the workers' use, or zero.
	sampleAt time.Duration
	// hired is set from the start of a worker until the paces take it in.
	hired bool
}

// works reports whether a job's tasks are workers. A gang keeps one pace, so it runs as plain processes.
func works(logged *trace.Job) bool {
	return len(logged.Usage) > 0 && logged.Profile == nil && (!logged.Gang || logged.Tasks == 1)
}

func (k *worker) demand() trace.Step {
	step := k.usage.Steps[k.step]
	step.CPU = min(step.CPU, k.job.trace.Each.CPU)
	return step
}

func (k *worker) stepLength() float64 {
	return k.job.trace.Runtime.Seconds() / float64(len(k.usage.Steps))
}

// hire starts a worker. It has no pace until repace has run.
func (w *world) hire(h *host, launch *core.Launch) {
	j := w.jobs[launch.Job]
	if j.launched++; j.launched == 1 {
		j.started = w.now
	}
	w.work(h)
	k := &worker{job: j, usage: j.trace.UsageOf(launch.Task), id: launch.ID, start: w.now, toldAt: w.now}
	k.left, h.crew.workers, h.crew.hired = k.stepLength(), append(h.crew.workers, k), true
	w.running, w.lastProgress = w.running+1, w.now
	h.agent.Started(k.id, 0)
	w.sampleCrewBy(h, w.now+sampleDelay)
}

// work books the workers' progress up to now.
func (w *world) work(h *host) {
	if elapsed := (w.now - h.crew.worked).Seconds(); elapsed > 0 {
		for _, k := range h.crew.workers {
			k.left, k.cpu = k.left-elapsed/k.pace, k.cpu+elapsed*k.cores
		}
	}
	h.crew.worked = w.now
}

// repace follows a change of a host's workers or of their steps. It puts the next end of a step on the agenda.
func (w *world) repace(h *host) {
	c := &h.crew
	w.keepMemory(h)
	var total shared
	c.cores, c.turn, c.hired = 0, c.turn+1, false
	for _, k := range c.workers {
		demand := k.demand()
		k.depends, k.takes = leaning(k.usage, demand, h.Facts.Capacity.CPU)
		c.cores += demand.CPU.Cores()
		for i := range total {
			total[i] += k.takes[i]
		}
	}
	w.redraw(h)
	if len(c.workers) == 0 {
		return
	}
	crowded, next, turn := max(h.load(), 1), maxStall.Seconds(), c.turn
	for _, k := range c.workers {
		k.cores = k.demand().CPU.Cores() / crowded
		k.pace = float64(w.reference) / float64(h.Facts.MHz) * crowded * contended(w.contention, k.depends, k.takes, total)
		next = min(next, max(k.left, 0)*k.pace)
	}
	// Rounding to the microsecond keeps an error in the last place from adding a millisecond.
	wait := roundUp(time.Duration(next * float64(time.Second)).Round(time.Microsecond))
	w.agenda.add(happening{at: w.now + wait, do: func() {
		if c.turn == turn {
			w.endSteps(h)
		}
	}})
}

// endSteps moves each worker that has done a step on to the next, or ends it.
func (w *world) endSteps(h *host) {
	w.meter(h)
	w.work(h)
	before := len(h.crew.workers)
	for _, k := range slices.Clone(h.crew.workers) {
		switch {
		case k.left*k.pace > time.Microsecond.Seconds():
		case k.step == len(k.usage.Steps)-1:
			w.dismiss(h, k, protocol.Exited)
		default:
			k.step, k.left = k.step+1, k.left+k.stepLength()
			if k.demand().Memory > k.recent+k.recent/10 {
				w.sampleCrewBy(h, w.now+sampleDelay)
			}
		}
	}
	if w.repace(h); len(h.crew.workers) < before {
		w.stepAgent(h)
	}
}

// keepMemory kills each worker that needs more than it asked for. Then, while the host is short, it kills the one that
// is furthest above what is reserved for it.
func (w *world) keepMemory(h *host) {
	var used protocol.Bytes
	for i := 0; i < len(h.crew.workers); i++ {
		k := h.crew.workers[i]
		needs, limit := k.demand().Memory, w.sized(k.job.trace).Memory
		held := min(needs, cmp.Or(limit, needs))
		if k.peak, k.recent = max(k.peak, held), max(k.recent, held); held < needs {
			w.dismiss(h, k, protocol.OutOfMemory)
			i--
		} else {
			used += held
		}
	}
	excess := func(k *worker) protocol.Bytes {
		if attempt := w.state.Host(h.Name).Attempt(k.id); attempt != nil {
			return k.demand().Memory - attempt.Reserved.Memory
		}
		return k.demand().Memory
	}
	for used > h.Facts.Capacity.Memory {
		k := slices.MaxFunc(h.crew.workers, func(a, b *worker) int { return cmp.Compare(excess(a), excess(b)) })
		used -= k.demand().Memory
		w.dismiss(h, k, protocol.OutOfMemory)
	}
}

// dismiss ends a worker whose progress is booked.
func (w *world) dismiss(h *host, k *worker, outcome protocol.Outcome) {
	const killed, instructions = 137, 1e9
	done := float64(k.step+1)*k.stepLength() - max(k.left, 0)
	result := protocol.Result{
		Outcome: outcome, Runtime: protocol.Duration(w.now - k.start), PeakMemory: k.peak,
		CPUTime: protocol.Duration(k.cpu * float64(time.Second)),
		Activity: &protocol.Activity{
			Disk: protocol.Bytes(float64(k.usage.Disk) * done), Network: protocol.Bytes(float64(k.usage.Network) * done),
		},
	}
	if k.usage.CPI > 0 {
		counted := result.Activity
		counted.Instructions = instructions
		counted.Cycles, counted.CacheMisses = int64(k.usage.CPI*instructions), int64(k.usage.MPI*instructions)
	}
	if outcome == protocol.OutOfMemory {
		result.ExitCode = killed
		w.tally.outOfMemory++
	}
	h.agent.Finished(k.id, result)
	h.crew.workers = slices.DeleteFunc(h.crew.workers, func(other *worker) bool { return other == k })
	w.running, w.lastProgress = w.running-1, w.now
	w.log.run(k.job.trace.ID, h.Name, k.job.trace.Each.CPU, k.start, w.now)
}

// stopWorker reports whether the attempt was a worker.
func (w *world) stopWorker(h *host, id protocol.AttemptID) bool {
	at := slices.IndexFunc(h.crew.workers, func(k *worker) bool { return k.id == id })
	if at >= 0 {
		w.work(h)
		w.dismiss(h, h.crew.workers[at], protocol.Stopped)
		w.repace(h)
	}
	return at >= 0
}

func (w *world) sampleCrewBy(h *host, at time.Duration) {
	if c := &h.crew; c.sampleAt == 0 || at < c.sampleAt {
		c.sampleAt = at
		w.agenda.add(happening{at: at, do: func() {
			if c.sampleAt == at {
				w.sampleCrew(h)
			}
		}})
	}
}

// sampleCrew tells the engine what the workers have used since it last heard.
func (w *world) sampleCrew(h *host) {
	if h.crew.sampleAt = 0; len(h.crew.workers) == 0 {
		return
	}
	w.work(h)
	uses := make([]engine.Use, 0, len(h.crew.workers))
	for _, k := range h.crew.workers {
		if k.toldAt == w.now {
			continue
		}
		mean := (k.cpu - k.toldCPU) / (w.now - k.toldAt).Seconds()
		uses = append(uses, engine.Use{Attempt: k.id, CPU: protocol.CPU(mean*float64(protocol.Core) + 0.5), Memory: k.recent})
		k.toldCPU, k.toldAt, k.recent = k.cpu, w.now, k.demand().Memory
	}
	w.events = append(w.events, engine.Loaded{Host: h.Name, Uses: uses})
	w.sampleCrewBy(h, w.now+trace.UseStep)
}
