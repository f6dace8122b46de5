package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/activity"
	"github.com/heporcloud/hepor/agent/internal/cpufreq"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// heartbeat samples the host and its attempts, publishes the Stats, and adjusts the watt cap after each sample.
type heartbeat struct {
	core    *core.Core
	host    host.Host
	bus     *bus
	loop    *eventLoop
	runners runnerSet
	energy  *energyAccount

	// last is the uptime at the last heartbeat, or zero if one is due.
	last time.Duration
	// sampling is set while the host is being sampled, which may hang with a mount.
	sampling bool
	// latest is the last complete sample.
	latest protocol.Stats

	// The sampling goroutine owns the fields below. limiter is nil on an emulated host.
	limiter     *cpufreq.Limiter
	capFailures throttledLog
	watch       activity.Watch
}

func heartbeatPeriod(c *core.Core) time.Duration {
	return cmp.Or(max(c.Memory().Config.Heartbeat, 0), protocol.DefaultSettings().Heartbeat).Std()
}

func (h *heartbeat) makeDue() { h.last = 0 }

// sendIfDue returns when the next heartbeat is due.
func (h *heartbeat) sendIfDue(ctx context.Context) (next time.Duration) {
	if now := procfs.Uptime(); h.last == 0 || now >= h.last+heartbeatPeriod(h.core) {
		h.last = now
		h.sample(ctx)
		h.energy.readDevices(ctx, h.loop)
	}
	return h.last + heartbeatPeriod(h.core)
}

// sample publishes one heartbeat. If the previous sample still hangs, it repeats that with the agent's own counters.
func (h *heartbeat) sample(ctx context.Context) {
	stats, ancestors := h.ownStats()
	if h.sampling {
		late := h.latest
		late.Version, late.Load, late.Attempts = stats.Version, stats.Load, stats.Attempts
		late.Watts, late.WattsSource = stats.Watts, stats.WattsSource
		publish(h.bus, wire.TopicStats, &late)
		return
	}
	h.sampling = true
	limit, draw := h.core.Memory().Config.Cap, cpufreq.Draw{Watts: stats.Watts, Source: stats.WattsSource}
	if curve := h.energy.curve(); curve != nil {
		draw.Idle = curve.Idle()
	}
	go func() {
		h.watch.Sample(stats.Attempts, ancestors)
		watts := h.host.Sample(ctx, &stats)
		publish(h.bus, wire.TopicStats, &stats)
		if h.limiter != nil && ctx.Err() == nil {
			h.capFailures.update(h.limiter.Keep(limit, draw))
		}
		h.loop.post(ctx, func() {
			h.sampling, h.latest = false, stats
			h.noteActivity(stats.Attempts)
			if watts > 0 {
				h.energy.addReading(protocol.FromHwmon, watts)
			}
		})
	}()
}

// ownStats returns what the agent has counted itself since the last call, and the ancestor of each attempt in it.
func (h *heartbeat) ownStats() (stats protocol.Stats, ancestors []int) {
	sample := h.energy.takeSample()
	seconds := max(sample.length.Seconds(), 1e-9)
	stats = protocol.Stats{
		Version: wire.Version, Load: min(sample.loaded.Seconds()/seconds, 1),
		Watts: protocol.Watts(float64(sample.joules) / seconds), WattsSource: h.energy.source,
	}
	for _, known := range h.core.Memory().Attempts {
		r := h.runners[known.ID]
		if r == nil || !known.Sharing() {
			continue
		}
		if attempt, _ := r.current(); attempt != nil {
			cores := protocol.CPU((r.use.cpu - r.use.sampled).Seconds() / seconds * float64(protocol.Core))
			r.use.sampled = r.use.cpu
			stats.Attempts = append(stats.Attempts, protocol.AttemptStats{
				ID: r.ID, CPU: min(cores, h.core.Facts().Capacity.CPU), CPUTime: protocol.Duration(r.use.cpu),
				Memory: attempt.Memory(), Energy: known.Energy,
			})
			r.replica.addLoad(&stats.Attempts[len(stats.Attempts)-1])
			ancestors = append(ancestors, ancestorOf(attempt.Status()))
		}
	}
	return stats, ancestors
}

// ancestorOf returns the process from which those that do a task's work descend. A container's are Docker's children.
func ancestorOf(status platform.Status) int {
	if !status.Outside.Group.None() && status.PID != 0 {
		return status.PID
	}
	return status.Ancestor
}

// noteActivity keeps what a sample found for the attempts' results, since their processes will be gone by then.
func (h *heartbeat) noteActivity(attempts []protocol.AttemptStats) {
	for i := range attempts {
		if r := h.runners[attempts[i].ID]; r != nil {
			r.use.activity = new(attempts[i].Activity)
		}
	}
}
