package agent

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/meter"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// energy is what the loop knows of the host's draw.
type energy struct {
	meter *meter.Meter
	// tasks counts the CPU time of all attempts, and busy is the host's counter as far as it has been turned into load.
	tasks, busy time.Duration
	// sample adds up the spans since the last heartbeat.
	sample struct {
		length, loaded time.Duration
		joules         protocol.Joules
	}
	source protocol.WattsSource
}

// use is an attempt's CPU time, as of the time read.
type use struct {
	cpu, read time.Duration
	// over is set once the attempt no longer shares energy.
	over bool
	// sampled is cpu at the last heartbeat.
	sampled time.Duration
	// activity is as of the last sample, or nil.
	activity *protocol.Activity
}

const (
	// readAgainAfter keeps a burst of ends from reading every attempt's counter for each.
	readAgainAfter = 50 * time.Millisecond
	// readingLife is for how many heartbeats a meter's reading counts.
	readingLife = 3
)

func (a *agent) resetMeter() {
	a.energy = energy{meter: new(meter.Meter), busy: a.host.Busy(0), source: protocol.FromNowhere}
	if a.config.Emulated == nil {
		a.energy.meter = meter.New(filepath.Join(a.config.SystemRoot, "sys"))
	}
}

func (a *agent) noteBMC(reading *wire.MeterReading) { a.note(protocol.FromBMC, reading.Watts) }

func (a *agent) note(source protocol.WattsSource, watts protocol.Watts) {
	a.account()
	a.energy.meter.Note(source, watts, procfs.Uptime()+readingLife*a.heartbeatPeriod())
}

func (a *agent) curve() protocol.Curve {
	if curve := a.core.Memory().Config.Curve; curve.Validate() == nil {
		return curve
	}
	return nil
}

// readUse brings the attempts' CPU times up to date.
func (a *agent) readUse(now time.Duration) {
	for _, r := range a.runners {
		if attempt, _ := r.current(); attempt != nil && !r.use.over && now-r.use.read > readAgainAfter {
			gain := max(attempt.CPUTime()-r.use.cpu, 0)
			r.use.cpu, r.use.read = r.use.cpu+gain, now
			a.energy.tasks += gain
		}
	}
}

// account shares the energy that the host has drawn since the last call.
func (a *agent) account() {
	e, now := &a.energy, procfs.Uptime()
	span := meter.Span{End: now, Length: now - a.core.Memory().Accounted, Curve: a.curve()}
	if span.Length <= 0 {
		return
	}
	a.readUse(now)
	// CPU time arrives in lumps. What is too much for a short span is carried into the next, up to a second's worth.
	cores, busy := a.facts.Capacity.CPU.Cores(), a.host.Busy(e.tasks)
	room := time.Duration(float64(span.Length) * cores)
	used := min(max(busy-e.busy, 0), room)
	e.busy = max(e.busy+used, busy-time.Second)
	span.Load = float64(used) / float64(max(room, 1))

	var joules protocol.Joules
	if joules, e.source = e.meter.Energy(span); a.facts.Emulated && e.source != protocol.FromNowhere {
		e.source = protocol.FromModel
	}
	devices, ofGrant := a.deviceEnergy(span.Length)
	if !e.source.Measured() { // Only a meter of the whole machine has seen them.
		joules += devices
	}
	drawn := interval(span, joules, e.source)
	drawn.Devices = ofGrant
	e.sample.length, e.sample.joules = e.sample.length+span.Length, e.sample.joules+joules
	e.sample.loaded += time.Duration(span.Load * float64(span.Length))
	a.core.Account(drawn, func(id protocol.AttemptID) time.Duration {
		if r := a.runners[id]; r != nil {
			return r.use.cpu
		}
		return 0
	})
}

func interval(span meter.Span, joules protocol.Joules, source protocol.WattsSource) core.Interval {
	i := core.Interval{Until: span.End, Energy: joules.Milli(), Metered: source.Measured()}
	if span.Curve != nil {
		i.Idle = span.Curve.Idle().Milli()
	}
	return i
}

// accountGap estimates, from the curve, the energy of the time in which no agent ran. Each attempt is taken to have
// used its CPU time evenly until it ended, and pays for nothing after that.
func (a *agent) accountGap() {
	memory, now := a.core.Memory(), procfs.Uptime()
	from := memory.Accounted
	a.readUse(now)
	a.energy.tasks = 0
	for _, r := range a.runners {
		r.use.sampled = r.use.cpu
	}
	before, ends := map[protocol.AttemptID]time.Duration{}, map[protocol.AttemptID]time.Duration{}
	for _, old := range memory.Attempts {
		if old.Sharing() {
			before[old.ID], ends[old.ID] = old.CPUTime, now
			if attempt, _ := a.runners[old.ID].current(); attempt != nil && attempt.Status().Result != nil {
				ends[old.ID] = min(max(attempt.Status().Ended, from+1), now)
			}
		}
	}
	cpuAt := func(id protocol.AttemptID, t time.Duration) time.Duration {
		share := min(float64(t-from)/float64(max(ends[id]-from, 1)), 1)
		return before[id] + time.Duration(share*float64(a.runners[id].use.cpu-before[id]))
	}
	for _, until := range append(slices.Sorted(maps.Values(ends)), now) {
		span := meter.Span{End: until, Length: until - memory.Accounted, Curve: a.curve()}
		for id := range ends {
			used := cpuAt(id, until) - cpuAt(id, memory.Accounted)
			span.Load += float64(used) / float64(max(span.Length, 1)) / a.facts.Capacity.CPU.Cores()
		}
		joules, source := new(meter.Meter).Energy(span)
		a.core.Account(interval(span, joules, source), func(id protocol.AttemptID) time.Duration { return cpuAt(id, until) })
		for id, end := range ends {
			if end == until && end < now {
				a.core.Exited(id)
			}
		}
	}
}
