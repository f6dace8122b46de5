package loop

import (
	"context"
	"math"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	silenceCheckEvery = 200 * time.Millisecond
	// minStall is the least gap between two checks that counts as a stall of this controller, such as a suspended VM.
	minStall = 2 * time.Second
	// heatStep is the least change of the thermal score that the engine is told of.
	heatStep = 0.05
)

// liveness tracks when each agent was last heard, so that the engine gets only changes and no heartbeats.
type liveness struct {
	hosts   map[protocol.HostName]*agent
	checked time.Time
	// clock is monotonic time less the stalls of this goroutine, so that a stall makes no agent look silent.
	clock time.Duration
}

type agent struct {
	host *state.Host
	// last is the clock at the last message.
	last time.Duration
	// silent and heard are set while that is what the engine was last told.
	silent, heard bool
	// report is the one that waits in the queue, if any.
	report       *queuedEvent
	stats        *protocol.Stats
	sampled      time.Time
	heat         protocol.Heat
	load         load
	replicaLoads replicaLoads
}

func (ls *Leadership) trackHosts(hosts []*state.Host) {
	s := ls.loop.state
	for _, host := range hosts {
		switch current, a := s.Host(host.Name), ls.liveness.hosts[host.Name]; {
		case current == nil:
			delete(ls.liveness.hosts, host.Name)
		case a == nil || a.host != current:
			ls.liveness.hosts[host.Name] = &agent{host: current, last: ls.liveness.clock}
		}
		ls.effects.Follow(s, host)
	}
}

// checkSilence tells the engine of each host that has not been heard for Settings.SilentAfter.
func (ls *Leadership) checkSilence() {
	w, s := &ls.liveness, ls.loop.state
	gap := time.Since(w.checked)
	if gap < silenceCheckEvery {
		return
	}
	w.checked, w.clock = time.Now(), w.clock+min(gap, 3*silenceCheckEvery)
	limit := s.Settings.SilentAfter.Std()
	if gap > max(limit/3, minStall) {
		ls.busLost()
	}
	for _, host := range s.Hosts {
		// A message is stamped with the clock of the check before it, so one more interval is allowed.
		if a := w.hosts[host.Name]; !a.silent && w.clock-a.last >= limit+silenceCheckEvery {
			a.silent, a.heard = true, false
			ls.enqueue(engine.Silent{Host: host.Name}, 0)
		}
	}
}

// busLost restarts every agent's silence timer, and tells the engine that messages may have been lost.
func (ls *Leadership) busLost() {
	for _, a := range ls.liveness.hosts {
		a.last, a.silent, a.heard, a.heat = ls.liveness.clock, false, false, 0
	}
	ls.enqueue(engine.BusLost{}, 0)
}

// receive records that an enrolled host has been heard, and runs take on the loop's goroutine.
func (ls *Leadership) receive(ctx context.Context, host protocol.HostName, take func(*agent)) {
	_ = ls.try(ctx, func() error { // a later leader hears the next message
		if a := ls.liveness.hosts[host]; a != nil && a.host.Identity != nil {
			a.last, a.silent = ls.liveness.clock, false
			defer func() {
				if recovered := recover(); recovered != nil { // the message is dropped
					ls.effects.Contained(state.AsPanic(recovered, state.Subject{Host: host}))
				}
			}()
			take(a)
		}
		return nil
	})
}

// Report queues a report that was size bytes on the wire. It replaces one from the same host that still waits: each
// report is complete, and an agent repeats what has not been acknowledged.
func (ls *Leadership) Report(ctx context.Context, host protocol.HostName, report *wire.Report, size protocol.Bytes) {
	ls.receive(ctx, host, func(a *agent) {
		switch event := (engine.Reported{Host: host, Report: report}); {
		case ls.size >= maxQueued:
		case a.report == nil:
			a.report = ls.enqueue(event, size)
		default:
			ls.size += size - a.report.size
			*a.report = queuedEvent{event, size}
		}
	})
}

func (w *liveness) dequeued(next *queuedEvent) {
	if report, ok := next.event.(engine.Reported); ok {
		if a := w.hosts[report.Host]; a != nil && a.report == next {
			a.report = nil
		}
	}
}

// Stats takes a heartbeat, and queues an event for whatever in it has changed enough.
func (ls *Leadership) Stats(ctx context.Context, host protocol.HostName, stats *protocol.Stats) {
	heat := orchestrator.Heat(stats.Temperatures, nil)
	ls.receive(ctx, host, func(a *agent) {
		a.stats, a.sampled = stats, time.Now()
		if !a.heard {
			a.heard = true
			ls.enqueue(engine.Heard{Host: host}, 0)
		}
		if math.Abs(float64(heat-a.heat)) >= heatStep && len(ls.queue) < maxRequests {
			a.heat = heat
			ls.enqueue(engine.HeatChanged{Host: host, Heat: heat}, 0)
		}
		a.load.reportEarly(a.host, stats.Attempts, a.sampled)
		if uses := a.load.sample(stats.Attempts, a.host.Facts.Capacity.CPU, a.sampled); len(uses) > 0 &&
			len(ls.queue) < maxRequests {
			ls.enqueue(engine.Loaded{Host: host, Uses: uses}, 0)
		}
		if loads := a.replicaLoads.sample(stats.Attempts, a.sampled); len(loads) > 0 && len(ls.queue) < maxRequests {
			ls.enqueue(engine.ReplicaLoad{Host: host, Loads: loads}, 0)
		}
		ls.effects.Sample(host, stats)
	})
}
