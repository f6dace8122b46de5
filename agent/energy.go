package agent

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/meter"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/protocol"
)

// energyAccount measures the host's energy and CPU load, and has the core share the energy among the attempts.
type energyAccount struct {
	core    *core.Core
	host    host.Host
	runners runnerSet
	devices deviceMeter
	// sys is the sysfs that has the RAPL counters, or "" on an emulated host.
	sys string

	meter  *meter.Meter
	source protocol.WattsSource
	// tasks counts the CPU time of all attempts. busy is the part of the host's CPU counter that has been accounted.
	tasks, busy time.Duration
	sample      energySample
}

// energySample adds up the spans since the last heartbeat. loaded is their length weighted by their load.
type energySample struct {
	length, loaded time.Duration
	joules         protocol.Joules
}

// cpuUsage is an attempt's CPU time, cpu, as read at the uptime read.
type cpuUsage struct {
	cpu, read time.Duration
	// ended is set once the attempt no longer shares energy.
	ended bool
	// sampled is cpu at the last heartbeat.
	sampled time.Duration
	// activity is as of the last sample, or nil.
	activity *protocol.Activity
}

const (
	// minReadInterval keeps a burst of ending attempts from reading every counter once for each of them.
	minReadInterval = 50 * time.Millisecond
	// readingHeartbeats is for how many heartbeats a meter's reading counts.
	readingHeartbeats = 3
)

// resetMeter starts metering afresh, since the counters mean nothing across a suspension.
func (e *energyAccount) resetMeter() {
	e.meter, e.source = new(meter.Meter), protocol.FromNowhere
	e.tasks, e.busy, e.sample = 0, e.host.Busy(0), energySample{}
	if e.sys != "" {
		e.meter = meter.New(e.sys)
	}
}

// takeSample accounts up to now, and returns the totals since the last call.
func (e *energyAccount) takeSample() energySample {
	e.account()
	sample := e.sample
	e.sample = energySample{}
	return sample
}

// addReading takes a reading of the whole machine, which applies from now on.
func (e *energyAccount) addReading(source protocol.WattsSource, watts protocol.Watts) {
	e.account()
	e.meter.Note(source, watts, procfs.Uptime()+readingHeartbeats*heartbeatPeriod(e.core))
}

func (e *energyAccount) curve() protocol.Curve {
	if curve := e.core.Memory().Config.Curve; curve.Validate() == nil {
		return curve
	}
	return nil
}

// readUse brings the attempts' CPU times up to date.
func (e *energyAccount) readUse(now time.Duration) {
	for _, r := range e.runners {
		if attempt, _ := r.current(); attempt != nil && !r.use.ended && now-r.use.read > minReadInterval {
			gain := max(attempt.CPUTime()-r.use.cpu, 0)
			r.use.cpu, r.use.read = r.use.cpu+gain, now
			e.tasks += gain
		}
	}
}

// account shares the energy that the host has drawn since the last call.
func (e *energyAccount) account() {
	now := procfs.Uptime()
	span := meter.Span{End: now, Length: now - e.core.Memory().Accounted, Curve: e.curve()}
	if span.Length <= 0 {
		return
	}
	e.readUse(now)
	// The kernel counts CPU time in ticks. What exceeds a short span's capacity is carried into the next, up to a second.
	cores, busy := e.core.Facts().Capacity.CPU.Cores(), e.host.Busy(e.tasks)
	room := time.Duration(float64(span.Length) * cores)
	used := min(max(busy-e.busy, 0), room)
	e.busy = max(e.busy+used, busy-time.Second)
	span.Load = float64(used) / float64(max(room, 1))

	var joules protocol.Joules
	joules, e.source = e.meter.Energy(span)
	if e.core.Facts().Emulated && e.source != protocol.FromNowhere {
		e.source = protocol.FromModel
	}
	devices, ofGrant := e.devices.energy(e.core.Memory().Attempts, span.Length)
	if !e.source.Measured() { // Only a meter of the whole machine has seen them.
		joules += devices
	}
	drawn := interval(span, joules, e.source)
	drawn.Devices = ofGrant
	e.sample.length, e.sample.joules = e.sample.length+span.Length, e.sample.joules+joules
	e.sample.loaded += time.Duration(span.Load * float64(span.Length))
	e.core.Account(drawn, func(id protocol.AttemptID) time.Duration {
		if r := e.runners[id]; r != nil {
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

// accountDowntime estimates, from the power curve, the energy of the time in which no agent ran. It assumes that each
// attempt used its CPU time evenly until it ended, and charges it nothing after that.
func (e *energyAccount) accountDowntime() {
	memory, now := e.core.Memory(), procfs.Uptime()
	from := memory.Accounted
	e.readUse(now)
	e.tasks = 0
	for _, r := range e.runners {
		r.use.sampled = r.use.cpu
	}
	before, ends := map[protocol.AttemptID]time.Duration{}, map[protocol.AttemptID]time.Duration{}
	for _, old := range memory.Attempts {
		if old.Sharing() {
			before[old.ID], ends[old.ID] = old.CPUTime, now
			if attempt, _ := e.runners[old.ID].current(); attempt != nil && attempt.Status().Result != nil {
				ends[old.ID] = min(max(attempt.Status().Ended, from+1), now)
			}
		}
	}
	cpuAt := func(id protocol.AttemptID, t time.Duration) time.Duration {
		share := min(float64(t-from)/float64(max(ends[id]-from, 1)), 1)
		return before[id] + time.Duration(share*float64(e.runners[id].use.cpu-before[id]))
	}
	for _, until := range append(slices.Sorted(maps.Values(ends)), now) {
		span := meter.Span{End: until, Length: until - memory.Accounted, Curve: e.curve()}
		for id := range ends {
			used := cpuAt(id, until) - cpuAt(id, memory.Accounted)
			span.Load += float64(used) / float64(max(span.Length, 1)) / e.core.Facts().Capacity.CPU.Cores()
		}
		joules, source := new(meter.Meter).Energy(span)
		e.core.Account(interval(span, joules, source), func(id protocol.AttemptID) time.Duration { return cpuAt(id, until) })
		for id, end := range ends {
			if end == until && end < now {
				e.core.Exited(id)
			}
		}
	}
}

// readDevices asks the GPUs for their watts, in the background and only while a task has one.
func (e *energyAccount) readDevices(ctx context.Context, loop *eventLoop) {
	inUse := false
	for _, r := range e.runners {
		inUse = inUse || r.Devices.GPUs != 0
	}
	if !inUse || e.devices.reading {
		return
	}
	e.devices.reading = true
	go func() {
		draw := e.devices.inventory.Read(ctx)
		loop.post(ctx, func() {
			e.account()
			e.devices.draw, e.devices.reading = draw, false
		})
	}()
}
