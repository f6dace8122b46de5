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
	lookEvery = 200 * time.Millisecond
	// minStall is the least gap between looks that counts as not having run.
	minStall = 2 * time.Second
	heatStep = 0.05
)

// watch turns heartbeats into the few events that the engine needs.
type watch struct {
	hosts  map[protocol.HostName]*agent
	looked time.Time
	// clock is monotonic time less the stretches in which this goroutine did not get to listen.
	clock time.Duration
}

type agent struct {
	host *state.Host
	// last is the clock at the last message.
	last time.Duration
	// silent and heard are set while the engine has been told so.
	silent, heard bool
	// report is the one that waits in the queue, if any.
	report  *queued
	stats   *protocol.Stats
	sampled time.Time
	heat    protocol.Heat
	load    load
	served  served
}

func (f *Leadership) follow(hosts []*state.Host) {
	s := f.loop.state
	for _, host := range hosts {
		switch current, a := s.Host(host.Name), f.watch.hosts[host.Name]; {
		case current == nil:
			delete(f.watch.hosts, host.Name)
		case a == nil || a.host != current:
			f.watch.hosts[host.Name] = &agent{host: current, last: f.watch.clock}
		}
		f.effects.Follow(s, host)
	}
}

func (f *Leadership) look() {
	w, s := &f.watch, f.loop.state
	gap := time.Since(w.looked)
	if gap < lookEvery {
		return
	}
	w.looked, w.clock = time.Now(), w.clock+min(gap, 3*lookEvery)
	limit := s.Settings.SilentAfter.Std()
	if gap > max(limit/3, minStall) {
		f.busLost()
	}
	for _, host := range s.Hosts {
		// A message is stamped with the clock of the look before it.
		if a := w.hosts[host.Name]; !a.silent && w.clock-a.last >= limit+lookEvery {
			a.silent, a.heard = true, false
			f.enqueue(engine.Silent{Host: host.Name}, 0)
		}
	}
}

func (f *Leadership) busLost() {
	for _, a := range f.watch.hosts {
		a.last, a.silent, a.heard, a.heat = f.watch.clock, false, false, 0
	}
	f.enqueue(engine.BusLost{}, 0)
}

func (f *Leadership) hear(ctx context.Context, host protocol.HostName, take func(*agent)) {
	_ = f.try(ctx, func() error { // a later leader hears the next message
		if a := f.watch.hosts[host]; a != nil && a.host.Identity != nil {
			a.last, a.silent = f.watch.clock, false
			defer func() {
				if recovered := recover(); recovered != nil { // the message is dropped
					f.effects.Contained(state.AsPanic(recovered, state.Subject{Host: host}))
				}
			}()
			take(a)
		}
		return nil
	})
}

// Report takes a report that was size bytes on the wire. It replaces one that still waits, since each tells all, and
// an agent sends again what has not been seen.
func (f *Leadership) Report(ctx context.Context, host protocol.HostName, report *wire.Report, size protocol.Bytes) {
	f.hear(ctx, host, func(a *agent) {
		switch event := (engine.Reported{Host: host, Report: report}); {
		case f.size >= maxQueued:
		case a.report == nil:
			a.report = f.enqueue(event, size)
		default:
			f.size += size - a.report.size
			*a.report = queued{event, size}
		}
	})
}

func (w *watch) dequeued(next *queued) {
	if report, ok := next.event.(engine.Reported); ok {
		if a := w.hosts[report.Host]; a != nil && a.report == next {
			a.report = nil
		}
	}
}

// Stats takes a heartbeat.
func (f *Leadership) Stats(ctx context.Context, host protocol.HostName, stats *protocol.Stats) {
	heat := orchestrator.Heat(stats.Temperatures, nil)
	f.hear(ctx, host, func(a *agent) {
		a.stats, a.sampled = stats, time.Now()
		if !a.heard {
			a.heard = true
			f.enqueue(engine.Heard{Host: host}, 0)
		}
		if math.Abs(float64(heat-a.heat)) >= heatStep && len(f.queue) < maxRequests {
			a.heat = heat
			f.enqueue(engine.HeatChanged{Host: host, Heat: heat}, 0)
		}
		a.load.hasten(a.host, stats.Attempts, a.sampled)
		if uses := a.load.sample(stats.Attempts, a.host.Facts.Capacity.CPU, a.sampled); len(uses) > 0 &&
			len(f.queue) < maxRequests {
			f.enqueue(engine.Loaded{Host: host, Uses: uses}, 0)
		}
		if loads := a.served.sample(stats.Attempts, a.sampled); len(loads) > 0 && len(f.queue) < maxRequests {
			f.enqueue(engine.ReplicaLoad{Host: host, Loads: loads}, 0)
		}
		f.effects.Sample(host, stats)
	})
}
