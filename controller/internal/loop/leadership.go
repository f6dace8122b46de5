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

// Effects is the world outside the engine. Its methods run on the loop's goroutine and must not block.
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
	// Contained is given each panic that the leader has recovered from.
	Contained(fault *state.Panic)
	JobEnded(job *state.Job)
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
	queue    []*queuedEvent
	size     protocol.Bytes
	events   []engine.Event
	ticket   engine.Ticket
	replies  map[engine.Ticket]chan<- state.Outcome
	liveness liveness
	// fitSlot is full while a fit runs.
	fitSlot chan struct{}
}

// NewLeadership prepares a term of leadership.
func (l *Loop) NewLeadership(term wire.Term) *Leadership {
	return &Leadership{
		loop: l, term: term, batches: make(chan []byte, 1), ended: make(chan struct{}), zone: time.UTC,
		replies: map[engine.Ticket]chan<- state.Outcome{},
	}
}

// Start builds the engine. Every batch of earlier terms must have been applied.
func (ls *Leadership) Start(ctx context.Context, effects Effects) error {
	return ls.loop.try(ctx, func() error {
		if ls.loop.broken != nil {
			return ls.loop.broken
		}
		s := ls.loop.state
		ls.effects, ls.began = effects, time.Now()
		ls.origin = s.Resume(ls.began)
		ls.engine = engine.New(s, engine.Options{Term: ls.term}, ls.origin)
		ls.liveness = liveness{hosts: map[protocol.HostName]*agent{}, checked: ls.began}
		ls.trackHosts(s.Hosts)
		ls.loop.leadership = ls
		return nil
	})
}

// End drops the engine, and fails the requests that wait for it.
func (ls *Leadership) End() {
	_ = ls.try(context.Background(), func() error { ls.loop.stepDown(); return nil })
}

func (l *Loop) stepDown() {
	if l.leadership != nil {
		close(l.leadership.ended)
		l.leadership = nil
	}
}

// Term returns the Raft term.
func (ls *Leadership) Term() wire.Term { return ls.term }

// Batches gives each encoded batch for Raft. The next comes only after this one has been applied.
func (ls *Leadership) Batches() <-chan []byte { return ls.batches }

// Ended closes when the engine has been dropped.
func (ls *Leadership) Ended() <-chan struct{} { return ls.ended }

// NotLeader is the refusal of a controller that does not lead.
func NotLeader() error {
	return protocol.Unavailable.Errorf("this controller does not lead, or has just ceased to; try again")
}

func (ls *Leadership) try(ctx context.Context, work func() error) error {
	return ls.loop.try(ctx, func() error {
		if ls.loop.leadership != ls {
			return NotLeader()
		}
		return work()
	})
}

// Do implements core.Replica.
func (ls *Leadership) Do(ctx context.Context, by protocol.UserName, command state.Command) (state.Outcome, error) {
	text, err := json.Marshal(command)
	if err != nil || state.Name(command) == "" {
		return state.Outcome{}, protocol.Invalid.Errorf("the command %T cannot be stored: %v", command, err)
	}
	reply := make(chan state.Outcome, 1)
	err = ls.try(ctx, func() error {
		if len(ls.replies) >= maxRequests || ls.size >= maxQueued {
			return protocol.TooMany.Errorf("%d changes are waiting to be stored already; try again", len(ls.replies))
		}
		ls.ticket++
		ls.replies[ls.ticket] = reply
		ls.enqueue(engine.Request{Ticket: ls.ticket, By: by, Command: command}, protocol.Bytes(len(text)))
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
	case <-ls.ended:
		return state.Outcome{}, NotLeader()
	case <-ctx.Done():
		return state.Outcome{}, protocol.Unavailable.Errorf("the change was not stored in time: %v", ctx.Err())
	}
}

// Read runs read with the engine. The caller confirms leadership.
func (ls *Leadership) Read(ctx context.Context, read func(core.View)) error {
	return ls.try(ctx, func() error { return recoverPanic(func() { read(view{ls}) }) })
}

// Post passes an event to the engine. It is dropped if the term has ended.
func (ls *Leadership) Post(ctx context.Context, event engine.Event) {
	_ = ls.try(ctx, func() error {
		if _, lost := event.(engine.BusLost); lost {
			ls.busLost()
		} else {
			ls.enqueue(event, 0)
		}
		return nil
	})
}

// now returns engine time, which is monotonic and continues from that in the state.
func (ls *Leadership) now() state.Time { return ls.origin.Add(time.Since(ls.began)) }

// poll checks for silent agents, and steps the engine if an event or a timer is due and no batch is in flight. It
// returns how long the loop may sleep.
func (ls *Leadership) poll() time.Duration {
	ls.checkSilence()
	if !ls.inFlight && (len(ls.queue) > 0 || ls.now() >= ls.wake) {
		ls.step()
	}
	switch {
	case ls.inFlight:
		return silenceCheckEvery
	case len(ls.queue) > 0:
		return 0
	default:
		return min(ls.wake.Sub(ls.now()), silenceCheckEvery)
	}
}

// committed is called once the batch in flight has been applied. It reports the batch's effects, and steps the engine
// with the result before any queued event.
func (ls *Leadership) committed(result *state.Result) {
	ls.inFlight = false
	ls.trackHosts(result.Hosts)
	if result.Global {
		ls.trackHosts(ls.loop.state.Hosts)
	}
	for _, event := range result.Records.Events {
		if event.Kind == protocol.EventAlert {
			ls.effects.Alert(event)
		}
	}
	for _, change := range result.ContractChanges {
		ls.effects.Rebooked(change.Job, change.Event)
	}
	for _, job := range result.Records.Jobs {
		ls.effects.JobEnded(job)
	}
	ls.checkSilence()
	ls.step(engine.Committed{Result: result})
}

// step runs the engine once, on first and as many queued events as the bounds allow. It hands the resulting batch to
// Raft, and dispatches the rest of the output.
func (ls *Leadership) step(first ...engine.Event) {
	ls.events = append(ls.events[:0], first...)
	for size := protocol.Bytes(0); len(ls.queue) > 0 && len(ls.events) < maxStepEvents && size < maxStepBytes; {
		next := ls.queue[0]
		ls.queue[0], ls.queue = nil, ls.queue[1:]
		ls.events, size, ls.size = append(ls.events, next.event), size+next.size, ls.size-next.size
		ls.liveness.dequeued(next)
	}
	out := ls.engine.Step(ls.now(), ls.wall(), ls.events)
	ls.wake = out.Wake
	if len(out.Batch.Entries) > 0 {
		data, err := ls.engine.Encode()
		if err != nil {
			ls.loop.halt(fmt.Errorf("encode a batch: %w", err))
			return
		}
		ls.inFlight = true
		ls.batches <- data
	}
	ls.dispatch(out)
}

func (ls *Leadership) wall() time.Time {
	if name := ls.loop.state.Settings.TimeZone; name != ls.zone.String() {
		if zone, err := time.LoadLocation(name); err == nil { // it was checked when it was set
			ls.zone = zone
		}
	}
	return time.Now().In(ls.zone)
}

// dispatch carries out what a step has put out besides its batch.
func (ls *Leadership) dispatch(out *engine.Output) {
	for _, fault := range out.Faults {
		ls.effects.Contained(fault)
	}
	if out.Restarted {
		ls.busLost()
	}
	for _, reply := range out.Replies {
		if waiting := ls.replies[reply.Ticket]; waiting != nil {
			waiting <- reply.Outcome
			delete(ls.replies, reply.Ticket)
		}
	}
	ls.runFits(out.Fits)
	for i := range out.Desired {
		ls.effects.Desire(out.Desired[i].Host, &out.Desired[i].Desired)
	}
	for _, request := range out.Switches {
		var deadline time.Time
		if request.Deadline != 0 {
			deadline = ls.began.Add(request.Deadline.Sub(ls.origin))
		}
		if err := ls.effects.Switch(request, deadline); err != nil {
			ls.enqueue(engine.Switched{Host: request.Host, Action: request.Action, Failure: err.Error()}, 0)
		}
	}
}
