package hollow

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// busy is the share of its cores that a task pretends to use.
	busy       = 0.7
	taskMemory = 200 * protocol.MiB
	// maxJobs is as many as a real agent remembers.
	maxJobs = 32
	// fetchTimeout is how long a request for a job may take before it is made again.
	fetchTimeout = 2 * time.Second
)

// job is what a host knows of one. Its spec is nil until it has been fetched.
type job struct {
	spec    *protocol.JobSpec
	waiting []protocol.AttemptID
}

// task pretends to run. The command "sleep N" lasts N seconds, and any other ends at once.
type task struct {
	began time.Duration
	cores protocol.CPU
	end   *time.Timer
}

func (t *task) cpuTime(now time.Duration) time.Duration {
	return time.Duration(float64(now-t.began) * t.cores.Cores() * busy)
}

// carryOut reports whether it has told the core anything.
func (h *host) carryOut(effects *core.Effects) (changed bool) {
	h.fleet.count(func(t *Tally) {
		t.Finished, t.Killed = t.Finished+len(effects.Forget), t.Killed+len(effects.Kill)
	})
	for _, id := range effects.Kill {
		h.finish(id, protocol.Lost)
	}
	for _, id := range effects.Stop {
		h.finish(id, protocol.Stopped)
	}
	for _, launch := range effects.Start {
		j := h.jobs[launch.Job]
		if j == nil {
			if len(h.jobs) >= maxJobs {
				clear(h.jobs)
			}
			j = new(job)
			h.jobs[launch.Job] = j
			go h.fetch(launch.Job, j)
		}
		if j.spec == nil {
			j.waiting = append(j.waiting, launch.ID)
		} else {
			h.begin(launch.ID, j.spec)
			changed = true
		}
	}
	return changed || len(effects.Kill)+len(effects.Stop) > 0
}

// fetch asks the leader for a job until it has it, or no attempt is left that waits for it.
func (h *host) fetch(id protocol.JobID, j *job) {
	for conn, attempt := h.nextWaiting(id, j); attempt != 0; conn, attempt = h.nextWaiting(id, j) {
		spec := h.ask(conn, attempt)
		if spec == nil {
			time.Sleep(100 * time.Millisecond)
			continue
		}
		h.handle(func() {
			for _, waiting := range slices.DeleteFunc(j.waiting, h.over) {
				h.begin(waiting, spec)
			}
			j.spec, j.waiting = spec, nil
		})
		return
	}
}

func (h *host) nextWaiting(id protocol.JobID, j *job) (*nats.Conn, protocol.AttemptID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	j.waiting = slices.DeleteFunc(j.waiting, h.over)
	if len(j.waiting) == 0 {
		delete(h.jobs, id)
		return nil, 0
	}
	return h.conn, j.waiting[0]
}

// over reports whether an attempt was ended before it could begin.
func (h *host) over(id protocol.AttemptID) bool {
	attempts := h.core.Memory().Attempts
	for i := range attempts {
		if attempts[i].ID == id {
			return !attempts[i].Unfinished()
		}
	}
	return true
}

func (h *host) ask(conn *nats.Conn, attempt protocol.AttemptID) *protocol.JobSpec {
	question, err := json.Marshal(wire.SpecRequest{Attempt: attempt})
	if err != nil || conn == nil {
		return nil
	}
	var reply wire.SpecReply
	answer, err := conn.Request(wire.TopicSpec.From(h.id.Host), question, fetchTimeout)
	if err != nil || json.Unmarshal(answer.Data, &reply) != nil || reply.Error != nil {
		return nil
	}
	return &reply.Spec
}

func (h *host) begin(id protocol.AttemptID, spec *protocol.JobSpec) {
	var length time.Duration
	if len(spec.Command) == 2 && spec.Command[0] == "sleep" {
		length, _ = time.ParseDuration(spec.Command[1] + "s") // what is no number ends at once
	}
	end := time.AfterFunc(length, func() { h.handle(func() { h.finish(id, protocol.Exited) }) })
	h.tasks[id] = &task{began: h.now(), cores: spec.Cores, end: end}
	h.started++
	h.core.Started(id, 100_000+h.started)
	h.fleet.count(func(t *Tally) { t.Running++ })
}

func (h *host) finish(id protocol.AttemptID, outcome protocol.Outcome) {
	result := protocol.Result{Outcome: outcome}
	if t, now := h.tasks[id], h.now(); t != nil {
		t.end.Stop()
		delete(h.tasks, id)
		result.Runtime, result.CPUTime = protocol.Duration(now-t.began), protocol.Duration(t.cpuTime(now))
		result.PeakMemory = taskMemory
		h.fleet.count(func(t *Tally) { t.Running-- })
	}
	h.core.Finished(id, result)
}

func (h *host) load() float64 {
	var cores protocol.CPU
	for _, t := range h.tasks {
		cores += t.cores
	}
	return min(busy*cores.Cores()/h.cores.Cores(), 1)
}

// account shares what the host's curve says that it has drawn.
func (h *host) account() {
	now, memory := h.now(), h.core.Memory()
	interval := core.Interval{Until: now}
	if curve := memory.Config.Curve; len(curve) > 0 {
		interval.Energy, interval.Idle = curve.At(h.load()).Over(now-memory.Accounted).Milli(), curve.Idle().Milli()
	}
	h.core.Account(interval, nil)
}

// stats fills every field that a real server does, so that the message is as long. Each task's CPU varies by a tenth.
func (h *host) stats() *protocol.Stats {
	now, memory, load := h.now(), h.core.Memory(), h.load()
	traffic := protocol.Bytes(now.Seconds() * float64(protocol.MiB))
	stats := &protocol.Stats{
		Version: wire.Version, Load: load, LoadAverage: load * h.cores.Cores(),
		MemoryUsed: protocol.GiB + protocol.Bytes(len(h.tasks))*taskMemory, DiskFree: 400 * protocol.GiB,
		DiskRead: traffic, DiskWritten: traffic, NetReceived: traffic, NetSent: traffic, WattsSource: protocol.FromModel,
	}
	if len(memory.Config.Curve) > 0 {
		stats.Watts = memory.Config.Curve.At(load)
	}
	stats.Attempts = slices.Grow(stats.Attempts, len(h.tasks))
	for i := range memory.Attempts {
		if attempt := &memory.Attempts[i]; h.tasks[attempt.ID] != nil {
			t := h.tasks[attempt.ID]
			stats.Attempts = append(stats.Attempts, protocol.AttemptStats{
				ID: attempt.ID, CPU: protocol.CPU(float64(t.cores) * busy * (0.9 + 0.2*rand.Float64())),
				CPUTime: protocol.Duration(t.cpuTime(now)), Memory: taskMemory, DiskRead: traffic, DiskWritten: traffic,
				Energy: attempt.Energy, Activity: protocol.Activity{Disk: 2 * traffic},
			})
		}
	}
	return stats
}
