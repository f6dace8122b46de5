package agent

import (
	"context"
	"time"

	"github.com/heporcloud/hepor/agent/internal/activity"
	"github.com/heporcloud/hepor/agent/internal/cpufreq"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// heartbeat is the loop's part in publishing Stats.
type heartbeat struct {
	last time.Duration
	// sampling is set while the host is being sampled, which may hang with a mount.
	sampling bool
	// latest is the last complete sample.
	latest protocol.Stats
	// capTrouble and watch belong to whoever is sampling.
	capTrouble complaint
	watch      activity.Watch
}

// beatIfDue returns when the next heartbeat is due.
func (a *agent) beatIfDue(ctx context.Context) (next time.Duration) {
	if now := procfs.Uptime(); a.beat.last == 0 || now >= a.beat.last+a.heartbeatPeriod() {
		a.beat.last = now
		a.sample(ctx)
		a.readDevices(ctx)
	}
	return a.beat.last + a.heartbeatPeriod()
}

func (a *agent) sample(ctx context.Context) {
	stats, ancestors := a.ownStats()
	if a.beat.sampling {
		late := a.beat.latest
		late.Version, late.Load, late.Attempts = stats.Version, stats.Load, stats.Attempts
		late.Watts, late.WattsSource = stats.Watts, stats.WattsSource
		publish(a.bus, wire.TopicStats, &late)
		return
	}
	a.beat.sampling = true
	limit, draw := a.core.Memory().Config.Cap, cpufreq.Draw{Watts: stats.Watts, Source: stats.WattsSource}
	if curve := a.curve(); curve != nil {
		draw.Idle = curve.Idle()
	}
	go func() {
		a.beat.watch.Sample(stats.Attempts, ancestors)
		watts := a.host.Sample(ctx, &stats)
		publish(a.bus, wire.TopicStats, &stats)
		if a.limiter != nil && ctx.Err() == nil {
			a.beat.capTrouble.log, a.beat.capTrouble.message = a.config.Log, "cannot keep the watt cap"
			a.beat.capTrouble.update(a.limiter.Keep(limit, draw))
		}
		a.post(ctx, func() {
			a.beat.sampling, a.beat.latest = false, stats
			a.noteActivity(stats.Attempts)
			if watts > 0 {
				a.note(protocol.FromHwmon, watts)
			}
		})
	}()
}

// ownStats returns what the agent has counted itself since the last call, and the ancestor of each attempt in it.
func (a *agent) ownStats() (stats protocol.Stats, ancestors []int) {
	a.account()
	sample := &a.energy.sample
	seconds := max(sample.length.Seconds(), 1e-9)
	stats = protocol.Stats{
		Version: wire.Version, Load: min(sample.loaded.Seconds()/seconds, 1),
		Watts: protocol.Watts(float64(sample.joules) / seconds), WattsSource: a.energy.source,
	}
	sample.length, sample.loaded, sample.joules = 0, 0, 0
	for _, known := range a.core.Memory().Attempts {
		r := a.runners[known.ID]
		if r == nil || !known.Sharing() {
			continue
		}
		if attempt, _ := r.current(); attempt != nil {
			cores := protocol.CPU((r.use.cpu - r.use.sampled).Seconds() / seconds * float64(protocol.Core))
			r.use.sampled = r.use.cpu
			stats.Attempts = append(stats.Attempts, protocol.AttemptStats{
				ID: r.ID, CPU: min(cores, a.facts.Capacity.CPU), CPUTime: protocol.Duration(r.use.cpu),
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
func (a *agent) noteActivity(attempts []protocol.AttemptStats) {
	for i := range attempts {
		if r := a.runners[attempts[i].ID]; r != nil {
			r.use.activity = new(attempts[i].Activity)
		}
	}
}
