// Package engine makes all of a cluster's decisions. The live controller and the replay drive the same Engine.
//
// It is pure: no I/O, goroutines, clock or randomness. Time and events go in; commands, effects and the next time to
// call come out. It reads the replicated state and never writes it. What it keeps itself can be lost: a new leader
// builds a fresh Engine, which derives what is outstanding from the state and asks the agents for the rest.
//
// This package talks to agents and users. Where tasks run is up to the scheduler, and power to the orchestrator.
package engine

import (
	"time"

	"github.com/heporcloud/hepor/controller/learner"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	// settlePeriod is how often energy is entered in the accounts, besides at the end of a task.
	settlePeriod = 5 * time.Minute
	// rejectionPause keeps a decision that Apply refuses from being proposed again in a tight loop.
	rejectionPause = 100 * time.Millisecond
)

// Options are what an Engine is told once. The zero policies are Hepor's own.
type Options struct {
	Term wire.Term
	// Reliable says that no message is lost and nobody reads the accounts before the end, as in a replay. It turns off
	// resends and periodic settling, and changes no decision.
	Reliable  bool
	Placement scheduler.Policy
	Power     orchestrator.Policy
}

// Engine makes the decisions of one leader, for one term. It is not safe for concurrent use.
type Engine struct {
	state        *state.State
	options      Options
	learner      *learner.Learner
	scheduler    *scheduler.Scheduler
	orchestrator *orchestrator.Orchestrator
	agents       agents
	containment  containment

	now     state.Time
	out     Output
	tickets []ticketed
	lastJob protocol.JobID
	// deferred is set when the last step held its decisions back until its facts were committed.
	deferred    bool
	pausedUntil state.Time
	settleAt    state.Time
}

// New returns an engine for a state to which every committed batch has been applied. Call Step at once.
func New(s *state.State, options Options, now state.Time) *Engine {
	e := &Engine{state: s, options: options, learner: learner.New(s), now: now, settleAt: now.Add(settlePeriod)}
	if options.Reliable {
		e.settleAt = state.Never
	}
	e.containment.faults = map[state.Subject]int{}
	e.trainAtStart()
	e.restart()
	return e
}

// reset forgets all jobs and hosts. Revisions go on, since agents ignore those that they have seen in this term.
func (e *Engine) reset() {
	e.scheduler = scheduler.New(e.state, e.learner.Models(), e.options.Placement)
	e.orchestrator = orchestrator.New(e.state, e.scheduler, e.options.Power, e.now)
	e.agents = agents{
		byName: make(map[protocol.HostName]*agent, len(e.state.Hosts)), revision: e.agents.revision,
		throttle: throttle{unlimited: e.options.Reliable, lastSend: e.now.Add(-sendBurst * sendInterval)},
	}
	e.agents.timeout = e.agents.fleetTimeout(e.state)
}

// Step takes in what has happened and decides what follows. wall is the local time in Settings.TimeZone. It contains
// a panic, and reports it in Output.Faults.
func (e *Engine) Step(now state.Time, wall time.Time, events []Event) *Output {
	e.now = max(e.now, now)
	out := &e.out
	*out = Output{
		Batch:   state.Batch{Format: e.state.Format(), At: state.At(e.now, wall), Entries: out.Batch.Entries[:0]},
		Replies: out.Replies[:0], Desired: out.Desired[:0], Switches: out.Switches[:0],
	}
	if fault := catch(state.Subject{}, func() { e.step(wall, events) }); fault != nil {
		requests := e.abandonStep(fault, events)
		fault = catch(state.Subject{}, func() { e.step(wall, requests) })
		if fault != nil {
			e.refuse(e.abandonStep(fault, requests), fault)
			out.Wake = e.pausedUntil
		}
	}
	c := &e.containment
	out.Batch.Entries, out.Faults = append(out.Batch.Entries, c.pending...), c.contained
	c.pending, c.contained = nil, nil
	return out
}

func (e *Engine) step(wall time.Time, events []Event) {
	out := &e.out
	if len(events) > 0 {
		if committed, ok := events[0].(Committed); ok {
			e.answer(committed.Result)
		}
	}
	e.train()
	if e.containment.restartDue {
		e.restartInStep()
	}
	e.orchestrator.Begin(e.now, wall)
	for _, event := range events {
		e.handle(event)
	}
	if e.now >= e.settleAt {
		e.propose(&state.Settle{})
		if e.state.RolesOverdue(e.out.Batch.At) { // never at the start of a term, before the login hosts have spoken
			e.propose(&state.LapseRoles{})
		}
		e.settleAt = e.now.Add(settlePeriod)
	}
	if e.now >= e.pausedUntil {
		e.decide()
		out.Wake = e.orchestrator.Next()
	} else {
		e.collect() // what the events led to must go into the batch that their hosts now await
		out.Wake = e.pausedUntil
	}
	out.Wake = min(out.Wake, e.settleAt, e.sendDesired())
	e.saveModels()
}

// decide reconciles the hosts that have changed, and then schedules and manages power.
func (e *Engine) decide() {
	e.orchestrator.Watch()
	e.collect()
	// Decisions are better once the facts of this step are in the state. They wait for one commit at most, so that a
	// steady stream of facts cannot starve them.
	e.deferred = len(e.out.Batch.Entries) > 0 && !e.deferred
	if !e.deferred {
		e.orchestrator.Decide()
		e.collect()
	}
}

// collect moves what the orchestrator wants done into the step's output.
func (e *Engine) collect() {
	orders := e.orchestrator.Take()
	for _, command := range orders.Commands {
		e.classify(command)
		e.propose(command)
	}
	e.out.Switches = append(e.out.Switches, orders.Switches...)
	e.out.Fits = append(e.out.Fits, orders.Fits...)
	for _, host := range orders.Resync {
		e.agents.markThrottled(e.agents.byName[host.Name], e.now)
	}
}

func (e *Engine) propose(command state.Command) {
	e.out.Batch.Entries = append(e.out.Batch.Entries, state.Entry{Command: command})
}

func (e *Engine) handle(event Event) {
	switch event := event.(type) {
	case Committed:
		e.committed(event.Result)
	case Request:
		e.request(event)
	case BusLost:
		e.orchestrator.BusLost()
	case Reported:
		e.withHost(event.Host, func(a *agent) { e.reported(a, event.Report) })
	case Silent:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.Silent(a.host) })
	case Heard:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.Heard(a.host) })
	case BMCReading:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.BMCReading(a.host, event.Power, event.Failure, event.Heat) })
	case HeatChanged:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.HeatChanged(a.host, event.Heat) })
	case Switched:
		e.withHost(event.Host, func(a *agent) {
			e.orchestrator.Switched(a.host, event.Action, event.Failure, event.Unsupported)
		})
	case Loaded:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.Loaded(a.host, event.Uses) })
	case ReplicaLoad:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.ReplicaLoad(a.host, event.Loads) })
	case ForecastFitted:
		e.orchestrator.ForecastFitted(event.Job, event.Finding)
	case Fitted:
		e.withHost(event.Host, func(a *agent) { e.orchestrator.Fitted(a.host, event.Curve, event.OffWatts, event.BootWatts) })
	}
}

// withHost handles an event about a host, unless that has been removed since or is ignored.
func (e *Engine) withHost(name protocol.HostName, handle func(*agent)) {
	if a := e.agents.byName[name]; a != nil && !a.host.Ignored {
		defer state.Subject{Host: name}.Attribute()
		handle(a)
	}
}

// answer replies to the requests of the batch that was in flight, and notes which of its decisions were refused.
func (e *Engine) answer(result *state.Result) {
	for i, outcome := range result.Outcomes {
		requested := len(e.tickets) > 0 && e.tickets[0].entry == i
		if requested {
			e.out.Replies = append(e.out.Replies, Reply{Ticket: e.tickets[0].ticket, Outcome: outcome})
			e.tickets = e.tickets[1:]
		}
		switch {
		case outcome.Panic != nil && requested:
			e.containment.note(outcome.Panic)
		case outcome.Panic != nil:
			e.contain(outcome.Panic)
		case outcome.Err != nil && !requested:
			e.pausedUntil = max(e.pausedUntil, e.now.Add(rejectionPause))
			e.scheduler.Reconsider()
		}
	}
	e.lastJob = 0
}

func (e *Engine) committed(result *state.Result) {
	e.scheduler.Committed()
	for _, job := range result.Jobs {
		e.jobChanged(job)
	}
	for _, host := range result.Hosts {
		if a := e.hostChanged(host); a != nil {
			e.agents.mark(a)
		}
	}
	if result.Global || e.agents.timeout != e.agents.fleetTimeout(e.state) {
		e.allChanged()
	}
	e.orchestrator.Committed(result.Global)
}

func (e *Engine) jobChanged(job *state.Job) {
	subject := state.Subject{Job: job.ID}
	defer subject.Attribute()
	if e.containment.ignores(subject) {
		e.scheduler.SetAside(job)
	} else {
		e.scheduler.JobChanged(job)
		e.orchestrator.JobChanged(job)
	}
	if job.State.Ended() {
		delete(e.containment.faults, subject)
	}
}

func (e *Engine) allChanged() {
	e.agents.timeout = e.agents.fleetTimeout(e.state)
	for _, host := range e.state.Hosts {
		e.agents.markThrottled(e.hostChanged(host), e.now)
	}
}

// hostChanged returns the host's agent, or nil if the host has been removed.
func (e *Engine) hostChanged(host *state.Host) *agent {
	subject := state.Subject{Host: host.Name}
	defer subject.Attribute()
	current, a := e.state.Host(host.Name), e.agents.byName[host.Name]
	if a != nil && a.host.Host != current {
		e.orchestrator.Remove(a.host)
		e.agents.remove(a)
		a = nil
	}
	if current == nil {
		delete(e.containment.faults, subject)
		return nil
	}
	if a == nil {
		a = &agent{host: e.orchestrator.Add(current)}
		e.agents.byName[host.Name] = a
	}
	a.host.Ignored = e.containment.ignores(subject)
	e.orchestrator.Changed(a.host)
	return a
}
