package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// workerRunner runs the tasks that have a trace.Usage.
type workerRunner struct {
	*simFleet
	*workload
	// state is read for the memory that is reserved for an attempt.
	state *state.State
	// contention is Options.Contention.
	contention float64
}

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

	// cpu is in core-seconds, and sentCPU what it was at sentAt, the last sample. recent is the peak since then.
	cpu, sentCPU float64
	sentAt       time.Duration
	peak, recent protocol.Bytes
}

// workerSet is a host's workers.
type workerSet struct {
	workers []*worker
	// cores are those that the workers demand. accounted is the time up to which their progress has been advanced.
	cores     float64
	accounted time.Duration
	// generation rises whenever the paces change, which invalidates the timer that was set for the next step.
	generation int
	// sampleAt is when the engine next hears of the workers' use, or zero.
	sampleAt time.Duration
	// added is set from the start of a worker until updatePaces has run.
	added bool
}

// runsAsWorkers reports whether a job's tasks are workers. A gang keeps one pace, so it runs as plain processes.
func runsAsWorkers(logged *trace.Job) bool {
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

// start starts a worker. It has no pace until updatePaces has run.
func (r *workerRunner) start(h *host, launch *core.Launch) {
	j := r.jobs[launch.Job]
	j.launched++
	if j.launched == 1 {
		j.started = r.now
	}
	r.accountProgress(h)
	k := &worker{job: j, usage: j.trace.UsageOf(launch.Task), id: launch.ID, start: r.now, sentAt: r.now}
	k.left, h.measured.workers, h.measured.added = k.stepLength(), append(h.measured.workers, k), true
	r.running, r.lastProgress = r.running+1, r.now
	h.agent.Started(k.id, 0)
	r.sampleBy(h, r.now+sampleDelay)
}

// accountProgress advances the workers' progress up to now.
func (r *workerRunner) accountProgress(h *host) {
	if elapsed := (r.now - h.measured.accounted).Seconds(); elapsed > 0 {
		for _, k := range h.measured.workers {
			k.left, k.cpu = k.left-elapsed/k.pace, k.cpu+elapsed*k.cores
		}
	}
	h.measured.accounted = r.now
}

// updatePaces recomputes the workers' speeds after one has started, ended or begun a step, and sets a timer for the
// next end of a step.
func (r *workerRunner) updatePaces(h *host) {
	c := &h.measured
	r.enforceMemory(h)
	var total shared
	c.cores, c.generation, c.added = 0, c.generation+1, false
	for _, k := range c.workers {
		demand := k.demand()
		k.depends, k.takes = dependence(k.usage, demand, h.Facts.Capacity.CPU)
		c.cores += demand.CPU.Cores()
		for i := range total {
			total[i] += k.takes[i]
		}
	}
	r.updateWatts(h)
	if len(c.workers) == 0 {
		return
	}
	crowded, next, generation := max(h.load(), 1), maxStall.Seconds(), c.generation
	for _, k := range c.workers {
		k.cores = k.demand().CPU.Cores() / crowded
		k.pace = float64(r.reference) / float64(h.Facts.MHz) * crowded * contended(r.contention, k.depends, k.takes, total)
		next = min(next, max(k.left, 0)*k.pace)
	}
	// Rounding to the microsecond keeps an error in the last place from adding a millisecond.
	wait := roundUp(time.Duration(next * float64(time.Second)).Round(time.Microsecond))
	r.timers.add(timer{at: r.now + wait, do: func() {
		if c.generation == generation {
			r.endSteps(h)
		}
	}})
}

// endSteps moves each worker that has done a step on to the next, or ends it.
func (r *workerRunner) endSteps(h *host) {
	r.meter(h)
	r.accountProgress(h)
	before := len(h.measured.workers)
	for _, k := range slices.Clone(h.measured.workers) {
		switch {
		case k.left*k.pace > time.Microsecond.Seconds():
		case k.step == len(k.usage.Steps)-1:
			r.end(h, k, protocol.Exited)
		default:
			k.step, k.left = k.step+1, k.left+k.stepLength()
			if k.demand().Memory > k.recent+k.recent/10 {
				r.sampleBy(h, r.now+sampleDelay)
			}
		}
	}
	r.updatePaces(h)
	if len(h.measured.workers) < before {
		r.stepAgent(h)
	}
}

// enforceMemory kills each worker that needs more than it asked for. Then, while the host is short, it kills the one
// that is furthest above what is reserved for it.
func (r *workerRunner) enforceMemory(h *host) {
	var used protocol.Bytes
	for i := 0; i < len(h.measured.workers); i++ {
		k := h.measured.workers[i]
		needs, limit := k.demand().Memory, r.sized(k.job.trace).Memory
		held := min(needs, cmp.Or(limit, needs))
		k.peak, k.recent = max(k.peak, held), max(k.recent, held)
		if held < needs {
			r.end(h, k, protocol.OutOfMemory)
			i--
		} else {
			used += held
		}
	}
	excess := func(k *worker) protocol.Bytes {
		if attempt := r.state.Host(h.Name).Attempt(k.id); attempt != nil {
			return k.demand().Memory - attempt.Reserved.Memory
		}
		return k.demand().Memory
	}
	for used > h.Facts.Capacity.Memory {
		k := slices.MaxFunc(h.measured.workers, func(a, b *worker) int { return cmp.Compare(excess(a), excess(b)) })
		used -= k.demand().Memory
		r.end(h, k, protocol.OutOfMemory)
	}
}

// end ends a worker. accountProgress must have run at the present time.
func (r *workerRunner) end(h *host, k *worker, outcome protocol.Outcome) {
	const killed, instructions = 137, 1e9
	done := float64(k.step+1)*k.stepLength() - max(k.left, 0)
	result := protocol.Result{
		Outcome: outcome, Runtime: protocol.Duration(r.now - k.start), PeakMemory: k.peak,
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
		r.totals.outOfMemory++
	}
	h.agent.Finished(k.id, result)
	h.measured.workers = slices.DeleteFunc(h.measured.workers, func(other *worker) bool { return other == k })
	r.running, r.lastProgress = r.running-1, r.now
	r.log.run(k.job.trace.ID, h.Name, k.job.trace.Each.CPU, k.start, r.now)
}

// stop reports whether the attempt was a worker.
func (r *workerRunner) stop(h *host, id protocol.AttemptID) bool {
	at := slices.IndexFunc(h.measured.workers, func(k *worker) bool { return k.id == id })
	if at >= 0 {
		r.accountProgress(h)
		r.end(h, h.measured.workers[at], protocol.Stopped)
		r.updatePaces(h)
	}
	return at >= 0
}

func (r *workerRunner) sampleBy(h *host, at time.Duration) {
	if c := &h.measured; c.sampleAt == 0 || at < c.sampleAt {
		c.sampleAt = at
		r.timers.add(timer{at: at, do: func() {
			if c.sampleAt == at {
				r.sample(h)
			}
		}})
	}
}

// sample tells the engine what the workers have used since it last heard.
func (r *workerRunner) sample(h *host) {
	h.measured.sampleAt = 0
	if len(h.measured.workers) == 0 {
		return
	}
	r.accountProgress(h)
	uses := make([]engine.Use, 0, len(h.measured.workers))
	for _, k := range h.measured.workers {
		if k.sentAt == r.now {
			continue
		}
		mean := (k.cpu - k.sentCPU) / (r.now - k.sentAt).Seconds()
		uses = append(uses, engine.Use{Attempt: k.id, CPU: protocol.CPU(mean*float64(protocol.Core) + 0.5), Memory: k.recent})
		k.sentCPU, k.sentAt, k.recent = k.cpu, r.now, k.demand().Memory
	}
	r.events = append(r.events, engine.Loaded{Host: h.Name, Uses: uses})
	r.sampleBy(h, r.now+trace.UseStep)
}
