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
	transitionPoll = time.Second
	heatStep       = 0.05
)

type order struct {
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
	host     *state.Host
	name     protocol.HostName
	cancel   context.CancelFunc
	nudged   chan struct{}
	switches chan order
	subject  atomic.Pointer[subject]
	latest   atomic.Pointer[timedReading]
	learner  learner

	// known is the subject that the worker has last acted on.
	known *subject
	told  *engine.BMCReading
	// polled and measured are when the last read of any kind, and the last full one, began.
	polled, measured time.Time
}

func (w *worker) nudge() {
	select {
	case w.nudged <- struct{}{}:
	default:
	}
}

func (w *worker) run(ctx context.Context, start time.Time) {
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for ctx.Err() == nil {
		s := w.current(ctx)
		if fitted, news := w.learner.news(s); news {
			fitted.Host = w.name
			w.fleet.leader.Post(ctx, fitted)
		}
		alarm.Stop()
		// A waiting switch goes before a poll, which on a slow BMC is always due.
		if s.control.Driver.Senses() && len(w.switches) == 0 {
			alarm.Reset(max(time.Until(start), w.period(s)-time.Since(w.polled)))
		}
		select {
		case <-ctx.Done():
		case <-w.nudged:
		case <-alarm.C:
			w.poll(ctx, s, false)
		case o := <-w.switches:
			w.carryOut(ctx, w.current(ctx), o)
		}
	}
}

// current returns the newest subject, and drops what came from a switch that it has replaced.
func (w *worker) current(ctx context.Context) *subject {
	old, s := w.known, w.subject.Load()
	if w.known = s; !s.sameSwitch(old) {
		w.told, w.polled, w.measured = nil, time.Time{}, time.Time{}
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
func (w *worker) release(ctx context.Context, s *subject) {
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

func (w *worker) period(s *subject) time.Duration {
	if s.switching || inTransition(s.power) || w.told != nil && inTransition(w.told.Power) {
		return min(s.heartbeat, transitionPoll)
	}
	return s.heartbeat
}

func (w *worker) open(s *subject) (*bmc.Host, error) {
	return w.fleet.board.Open(w.fleet.pool, w.name, s.control, s.password)
}

func (w *worker) carryOut(ctx context.Context, s *subject, o order) {
	if o.Action != orchestrator.Read {
		result := engine.Switched{Host: w.name, Action: o.Action}
		if err := w.send(ctx, s, o); err != nil {
			result.Failure = summary(err)
			result.Unsupported = errors.Is(err, bmc.ErrNoGraceful) || errors.Is(err, bmc.ErrUnsupported) ||
				errors.Is(err, errNoSwitch)
			if !result.Unsupported {
				cmp.Or(w.fleet.board.Log, slog.Default()).Warn("a power request failed", "host", w.name, "error", err)
			}
		}
		w.fleet.leader.Post(ctx, result)
	}
	if s.control.Driver.Senses() {
		w.poll(ctx, s, true)
	}
}

func (w *worker) send(ctx context.Context, s *subject, o order) error {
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

// asLeader sends a request that takes power away only between a majority's word that this controller leads and the
// deadline. A BMC cannot tell a deposed leader from the present one.
func (w *worker) asLeader(ctx context.Context, deadline time.Time, send func(context.Context) error) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if ctx.Err() != nil {
		return notSent{errors.New("the request was not sent, for the BMC was busy until after its deadline")}
	}
	if err := w.fleet.leader.Confirm(ctx); err != nil {
		return notSent{fmt.Errorf("the request was not sent: %w", err)}
	}
	return send(ctx)
}

func (w *worker) poll(ctx context.Context, s *subject, tell bool) {
	w.polled = time.Now()
	reading, err := w.read(ctx, s)
	// The engine would take the word of a switch that has been replaced meanwhile for that of the present one.
	if ctx.Err() != nil || !s.sameSwitch(w.subject.Load()) {
		return
	}
	if err != nil {
		reading = timedReading{core.Reading{Power: protocol.PowerUnknown, Failure: err.Error()}, time.Now()}
	}
	w.latest.Store(&reading)
	sensed := engine.BMCReading{Host: w.name, Power: reading.Power, Heat: reading.Heat}
	if err != nil {
		sensed.Failure = summary(err)
	}
	if old := w.told; tell || old == nil || old.Power != sensed.Power || old.Failure != sensed.Failure ||
		math.Abs(float64(old.Heat-sensed.Heat)) >= heatStep {
		w.told = &sensed
		w.fleet.leader.Post(ctx, sensed)
	}
}

// read takes every sensor once a heartbeat, and in between only the power state, which is one request.
func (w *worker) read(ctx context.Context, s *subject) (timedReading, error) {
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
