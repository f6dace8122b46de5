package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Bounds on what waits behind the batch in flight, and on what one step takes of it.
const (
	maxRequests   = 16_384
	maxQueued     = 256 * protocol.MiB
	maxStepEvents = 1024
	maxStepBytes  = 2 * protocol.MiB
)

// Effects is the world outside the engine. Its methods run on the owner's goroutine and must not block.
type Effects interface {
	// Follow is given each host that may have changed, or has been removed.
	Follow(s *state.State, host *state.Host)
	Desire(host protocol.HostName, desired *wire.Desired)
	// Switch answers by an event later, or fails at once. A zero deadline is none.
	Switch(request engine.Switch, deadline time.Time) error
	Sample(host protocol.HostName, stats *protocol.Stats)
	// Reading returns what a host's BMC last said and when, or nil.
	Reading(host protocol.HostName) (*core.Reading, time.Time)
	Alert(event protocol.Event)
	// Contained is given each fault in Hepor that the leader has survived.
	Contained(fault *state.Panic)
	Concluded(job *state.Job)
	// Rebooked says that a job does not get the slot that it was promised.
	Rebooked(job *state.Job, event protocol.Event)
}

// Leadership is one term of leadership: an engine and the events that wait for it.
type Leadership struct {
	loop    *Loop
	term    wire.Term
	effects Effects
	batches chan []byte
	ended   chan struct{}

	engine *engine.Engine
	began  time.Time
	origin state.Time
	zone   *time.Location
	wake   state.Time

	inFlight bool
	queue    []*queued
	size     protocol.Bytes
	events   []engine.Event
	ticket   engine.Ticket
	replies  map[engine.Ticket]chan<- state.Outcome
	watch    watch
	// studying is full while a fit runs.
	studying chan struct{}
}

type queued struct {
	event engine.Event
	size  protocol.Bytes
}

// NewLeadership prepares a term of leadership.
func (o *Loop) NewLeadership(term wire.Term) *Leadership {
	return &Leadership{
		loop: o, term: term, batches: make(chan []byte, 1), ended: make(chan struct{}), zone: time.UTC,
		replies: map[engine.Ticket]chan<- state.Outcome{},
	}
}

// Take builds the engine. Every batch of earlier terms must have been applied.
func (f *Leadership) Take(ctx context.Context, effects Effects) error {
	return f.loop.try(ctx, func() error {
		if f.loop.broken != nil {
			return f.loop.broken
		}
		s := f.loop.state
		f.effects, f.began = effects, time.Now()
		f.origin = s.Resume(f.began)
		f.engine = engine.New(s, engine.Options{Term: f.term}, f.origin)
		f.watch = watch{hosts: map[protocol.HostName]*agent{}, looked: f.began}
		f.follow(s.Hosts)
		f.loop.leadership = f
		return nil
	})
}

// Leave drops the engine, and fails the requests that wait for it.
func (f *Leadership) Leave() {
	_ = f.try(context.Background(), func() error { f.loop.stepDown(); return nil })
}

func (o *Loop) stepDown() {
	if o.leadership != nil {
		close(o.leadership.ended)
		o.leadership = nil
	}
}

// Term returns the Raft term.
func (f *Leadership) Term() wire.Term { return f.term }

// Batches gives each encoded batch for Raft. The next comes only after this one has been applied.
func (f *Leadership) Batches() <-chan []byte { return f.batches }

// Ended closes when the engine has been dropped.
func (f *Leadership) Ended() <-chan struct{} { return f.ended }

// NotLeader is the refusal of a controller that does not lead.
func NotLeader() error {
	return protocol.Unavailable.Errorf("this controller does not lead, or has just ceased to; try again")
}

func (f *Leadership) try(ctx context.Context, work func() error) error {
	return f.loop.try(ctx, func() error {
		if f.loop.leadership != f {
			return NotLeader()
		}
		return work()
	})
}

// Do implements core.Replica.
func (f *Leadership) Do(ctx context.Context, by protocol.UserName, command state.Command) (state.Outcome, error) {
	text, err := json.Marshal(command)
	if err != nil || state.Name(command) == "" {
		return state.Outcome{}, protocol.Invalid.Errorf("the command %T cannot be stored: %v", command, err)
	}
	reply := make(chan state.Outcome, 1)
	err = f.try(ctx, func() error {
		if len(f.replies) >= maxRequests || f.size >= maxQueued {
			return protocol.TooMany.Errorf("%d changes are waiting to be stored already; try again", len(f.replies))
		}
		f.ticket++
		f.replies[f.ticket] = reply
		f.enqueue(engine.Request{Ticket: f.ticket, By: by, Command: command}, protocol.Bytes(len(text)))
		return nil
	})
	if err != nil {
		return state.Outcome{}, err
	}
	select {
	case outcome := <-reply:
		if outcome.Err != nil {
			return outcome, outcome.Err
		}
		return outcome, nil
	case <-f.ended:
		return state.Outcome{}, NotLeader()
	case <-ctx.Done():
		return state.Outcome{}, protocol.Unavailable.Errorf("the change was not stored in time: %v", ctx.Err())
	}
}

// Read runs read with the engine. The caller confirms leadership.
func (f *Leadership) Read(ctx context.Context, read func(core.View)) error {
	return f.try(ctx, func() error { return guarded(func() { read(view{f}) }) })
}

// Post passes an event to the engine. It is dropped if the office has ended.
func (f *Leadership) Post(ctx context.Context, event engine.Event) {
	_ = f.try(ctx, func() error {
		if _, lost := event.(engine.BusLost); lost {
			f.busLost()
		} else {
			f.enqueue(event, 0)
		}
		return nil
	})
}

func (f *Leadership) enqueue(event engine.Event, size protocol.Bytes) *queued {
	last := &queued{event, size}
	f.queue, f.size = append(f.queue, last), f.size+size
	return last
}

func (f *Leadership) now() state.Time { return f.origin.Add(time.Since(f.began)) }

// turn does what is due, and returns how long until more is.
func (f *Leadership) turn() time.Duration {
	f.look()
	if !f.inFlight && (len(f.queue) > 0 || f.now() >= f.wake) {
		f.step()
	}
	switch {
	case f.inFlight:
		return lookEvery
	case len(f.queue) > 0:
		return 0
	default:
		return min(f.wake.Sub(f.now()), lookEvery)
	}
}

func (f *Leadership) committed(result *state.Result) {
	f.inFlight = false
	if f.follow(result.Hosts); result.Global {
		f.follow(f.loop.state.Hosts)
	}
	for _, event := range result.Records.Events {
		if event.Kind == protocol.EventAlert {
			f.effects.Alert(event)
		}
	}
	for _, change := range result.ContractChanges {
		f.effects.Rebooked(change.Job, change.Event)
	}
	for _, job := range result.Records.Jobs {
		f.effects.Concluded(job)
	}
	f.look()
	f.step(engine.Committed{Result: result})
}

func (f *Leadership) step(first ...engine.Event) {
	f.events = append(f.events[:0], first...)
	for size := protocol.Bytes(0); len(f.queue) > 0 && len(f.events) < maxStepEvents && size < maxStepBytes; {
		next := f.queue[0]
		f.queue[0], f.queue = nil, f.queue[1:]
		f.events, size, f.size = append(f.events, next.event), size+next.size, f.size-next.size
		f.watch.dequeued(next)
	}
	out := f.engine.Step(f.now(), f.wall(), f.events)
	f.wake = out.Wake
	if len(out.Batch.Entries) > 0 {
		data, err := f.engine.Encode()
		if err != nil {
			f.loop.breakDown(fmt.Errorf("encode a batch: %w", err))
			return
		}
		f.inFlight = true
		f.batches <- data
	}
	f.carryOut(out)
}

func (f *Leadership) wall() time.Time {
	if name := f.loop.state.Settings.TimeZone; name != f.zone.String() {
		if zone, err := time.LoadLocation(name); err == nil { // it was checked when it was set
			f.zone = zone
		}
	}
	return time.Now().In(f.zone)
}

func (f *Leadership) carryOut(out *engine.Output) {
	for _, fault := range out.Faults {
		f.effects.Contained(fault)
	}
	if out.Restarted {
		f.busLost()
	}
	for _, reply := range out.Replies {
		if waiting := f.replies[reply.Ticket]; waiting != nil {
			waiting <- reply.Outcome
			delete(f.replies, reply.Ticket)
		}
	}
	f.study(out.Fits)
	for i := range out.Desired {
		f.effects.Desire(out.Desired[i].Host, &out.Desired[i].Desired)
	}
	for _, request := range out.Switches {
		var deadline time.Time
		if request.Deadline != 0 {
			deadline = f.began.Add(request.Deadline.Sub(f.origin))
		}
		if err := f.effects.Switch(request, deadline); err != nil {
			f.enqueue(engine.Switched{Host: request.Host, Action: request.Action, Failure: err.Error()}, 0)
		}
	}
}

type view struct{ office *Leadership }

func (v view) State() *state.State { return v.office.loop.state }
func (v view) Now() state.Moment   { return state.At(v.office.now(), time.Now()) }
func (v view) Engine() core.Engine { return v.office.engine }

func (v view) Live(host protocol.HostName) (live core.Live) {
	if a := v.office.watch.hosts[host]; a != nil {
		if live.Stats, live.Silent = a.stats, a.silent; a.stats != nil {
			live.StatsAge = time.Since(a.sampled)
		}
	}
	if reading, at := v.office.effects.Reading(host); reading != nil {
		live.Reading, live.ReadingAge = reading, time.Since(at)
	}
	return live
}
