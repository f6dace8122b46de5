package power

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// transitionPoll is how often a host that boots or stops is read, since jobs may be waiting for it.
	transitionPoll = time.Second
	// heatStep is the least change of the thermal score that the engine is told of.
	heatStep = 0.05
)

type queuedSwitch struct {
	engine.Switch
	deadline time.Time
}

type timedReading struct {
	core.Reading
	at time.Time
}

// worker makes all requests about one host, one after another.
type worker struct {
	fleet *Fleet
	// host only tells a host from a later one of the same name. The worker must not look into it.
	host       *state.Host
	name       protocol.HostName
	cancel     context.CancelFunc
	woken      chan struct{}
	queue      chan queuedSwitch
	hostConfig atomic.Pointer[hostConfig]
	latest     atomic.Pointer[timedReading]
	learner    learner

	// known is the hostConfig that the worker has last acted on.
	known    *hostConfig
	reported *engine.BMCReading
	// polled and measured are when the last read of any kind, and the last full one, began.
	polled, measured time.Time
}

func (w *worker) wake() {
	select {
	case w.woken <- struct{}{}:
	default:
	}
}

func (w *worker) run(ctx context.Context, start time.Time) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		s := w.current(ctx)
		if fitted, changes := w.learner.changes(s); changes {
			fitted.Host = w.name
			w.fleet.leader.Post(ctx, fitted)
		}
		timer.Stop()
		// A waiting switch goes before a poll, which on a slow BMC is always due.
		if s.control.Driver.Senses() && len(w.queue) == 0 {
			timer.Reset(max(time.Until(start), w.period(s)-time.Since(w.polled)))
		}
		select {
		case <-ctx.Done():
		case <-w.woken:
		case <-timer.C:
			w.poll(ctx, s, false)
		case o := <-w.queue:
			w.execute(ctx, w.current(ctx), o)
		}
	}
}

// current returns the newest hostConfig. If the BMC or outlet has been replaced, it forgets what was read from the old
// one.
func (w *worker) current(ctx context.Context) *hostConfig {
	old, s := w.known, w.hostConfig.Load()
	w.known = s
	if !s.sameSwitch(old) {
		w.reported, w.polled, w.measured = nil, time.Time{}, time.Time{}
		w.latest.Store(nil)
	}
	if !s.control.SameDevice(old.control) {
		w.learner.forget()
		w.release(ctx, old)
	}
	return s
}

// release lifts Hepor's cap from a BMC that the engine can no longer address. It tries once, since the usual reason
// for replacing an address is that nothing answers there.
func (w *worker) release(ctx context.Context, s *hostConfig) {
	if !s.capped {
		return
	}
	if handle, err := w.open(s); err == nil {
		_ = handle.SetCap(ctx, 0)
	}
}

func inTransition(power protocol.Power) bool {
	return power == protocol.PowerBooting || power == protocol.PowerStopping
}

func (w *worker) period(s *hostConfig) time.Duration {
	if s.switching || inTransition(s.power) || w.reported != nil && inTransition(w.reported.Power) {
		return min(s.heartbeat, transitionPoll)
	}
	return s.heartbeat
}

func (w *worker) open(s *hostConfig) (*bmc.Host, error) {
	return w.fleet.switches.Open(w.fleet.pool, w.name, s.control, s.password)
}

func (w *worker) execute(ctx context.Context, s *hostConfig, o queuedSwitch) {
	if o.Action != orchestrator.Read {
		result := engine.Switched{Host: w.name, Action: o.Action}
		if err := w.send(ctx, s, o); err != nil {
			result.Failure = summary(err)
			result.Unsupported = errors.Is(err, bmc.ErrNoGraceful) || errors.Is(err, bmc.ErrUnsupported) ||
				errors.Is(err, errNoSwitch)
			if !result.Unsupported {
				cmp.Or(w.fleet.switches.Log, slog.Default()).Warn("a power request failed", "host", w.name, "error", err)
			}
		}
		w.fleet.leader.Post(ctx, result)
	}
	if s.control.Driver.Senses() {
		w.poll(ctx, s, true)
	}
}

func (w *worker) send(ctx context.Context, s *hostConfig, o queuedSwitch) error {
	if o.Relay != "" {
		return w.fleet.leader.Relay(o.Relay, wire.WakeRelay{MAC: o.MAC})
	}
	handle, err := w.open(s)
	if err != nil {
		return err
	}
	switch o.Action {
	case orchestrator.On:
		return handle.On(ctx)
	case orchestrator.Cap:
		return handle.SetCap(ctx, o.Watts)
	case orchestrator.Shutdown:
		return w.asLeader(ctx, o.deadline, handle.Shutdown)
	case orchestrator.ForceOff:
		return w.asLeader(ctx, o.deadline, handle.ForceOff)
	default:
		return fmt.Errorf("%q is not an action of a BMC", o.Action)
	}
}

// asLeader sends a request that takes power away only after a majority has confirmed this leader, and before the
// deadline. A BMC cannot tell a deposed leader from the present one.
func (w *worker) asLeader(ctx context.Context, deadline time.Time, send func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if ctx.Err() != nil {
		return notSentError{errors.New("the request was not sent, for the BMC was busy until after its deadline")}
	}
	if err := w.fleet.leader.Confirm(ctx); err != nil {
		return notSentError{fmt.Errorf("the request was not sent: %w", err)}
	}
	return send(ctx)
}

// poll reads the BMC, and tells the engine if the reading has changed or force is set.
func (w *worker) poll(ctx context.Context, s *hostConfig, force bool) {
	w.polled = time.Now()
	reading, err := w.read(ctx, s)
	// A reading from a BMC that has been replaced meanwhile must not reach the engine as that of the new one.
	if ctx.Err() != nil || !s.sameSwitch(w.hostConfig.Load()) {
		return
	}
	if err != nil {
		reading = timedReading{core.Reading{Power: protocol.PowerUnknown, Failure: err.Error()}, time.Now()}
	}
	w.latest.Store(&reading)
	event := engine.BMCReading{Host: w.name, Power: reading.Power, Heat: reading.Heat}
	if err != nil {
		event.Failure = summary(err)
	}
	if old := w.reported; force || old == nil || old.Power != event.Power || old.Failure != event.Failure ||
		math.Abs(float64(old.Heat-event.Heat)) >= heatStep {
		w.reported = &event
		w.fleet.leader.Post(ctx, event)
	}
}

// read takes every sensor once a heartbeat, and in between only the power state, which is one request.
func (w *worker) read(ctx context.Context, s *hostConfig) (timedReading, error) {
	handle, err := w.open(s)
	if err != nil {
		return timedReading{}, err
	}
	if last := w.latest.Load(); last != nil && time.Since(w.measured) < s.heartbeat {
		// Watts from before a change of power would mislead.
		if power, err := handle.Power(ctx); err != nil || power == last.Power {
			return *last, err
		}
	}
	w.measured = w.polled
	raw, err := handle.Read(ctx)
	if err != nil {
		return timedReading{}, err
	}
	if raw.Watts != nil && !s.mismatched {
		w.learner.measure(s.power, raw.Power, *raw.Watts, time.Now())
		if raw.Power == protocol.PowerOn {
			w.fleet.leader.Meter(w.name, wire.MeterReading{Watts: *raw.Watts})
		}
	}
	return timedReading{convert(raw), time.Now()}, nil
}

func convert(raw bmc.Reading) core.Reading {
	reading := core.Reading{Power: raw.Power, Watts: raw.Watts, Cap: raw.Cap}
	for _, sensor := range raw.Temperatures {
		reading.Temperatures = append(reading.Temperatures,
			protocol.Temperature{Name: sensor.Name, Reading: sensor.Celsius, Critical: sensor.Critical})
	}
	for _, fan := range raw.Fans {
		if fan.Max > 0 {
			reading.Fans = append(reading.Fans, fan.Speed/fan.Max)
		} else if fan.Unit == "percent" {
			reading.Fans = append(reading.Fans, fan.Speed/100)
		}
	}
	reading.Heat = orchestrator.Heat(reading.Temperatures, reading.Fans)
	return reading
}
