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

	"github.com/heporcloud/hepor/internal/engine/orchestrator"
	"github.com/heporcloud/hepor/internal/engine/scheduler"
	"github.com/heporcloud/hepor/internal/engine/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// settlePeriod is how often energy is entered in the accounts, besides at the end of a task.
	settlePeriod = 5 * time.Minute
	// rejectionPause keeps a decision that Apply refuses from being proposed again in a tight loop.
	rejectionPause = 100 * time.Millisecond
)

// Options are what an Engine is told once. The zero policies are Hepor's own.
type Options struct {
	Term protocol.Term
	// Reliable says that no message is lost and nobody reads the accounts before the end, as in a replay. It turns off
	// resends and periodic settling, and changes no decision.
	Reliable  bool
	Placement scheduler.Policy
	Power     orchestrator.Policy
}

// Engine is one leader's mind. It is not safe for concurrent use.
type Engine struct {
	state        *state.State
	options      Options
	scheduler    *scheduler.Scheduler
	orchestrator *orchestrator.Orchestrator
	agents       agents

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
	e := &Engine{state: s, options: options, now: now, settleAt: now.Add(settlePeriod)}
	if options.Reliable {
		e.settleAt = state.Never
	}
	e.scheduler = scheduler.New(s, options.Placement)
	e.orchestrator = orchestrator.New(s, e.scheduler, options.Power, now)
	e.agents.byName = make(map[protocol.HostName]*agent, len(s.Hosts))
	for _, job := range s.JobsInOrder() {
		e.scheduler.JobChanged(job)
		e.orchestrator.JobChanged(job)
	}
	e.agents.pace = pace{unpaced: options.Reliable, lastTurn: now.Add(-turnsAtOnce * turn)}
	e.allChanged()
	return e
}

// Step takes in what has happened and decides what follows. wall is the local time in Settings.TimeZone.
func (e *Engine) Step(now state.Time, wall time.Time, events []Event) *Output {
	e.now = max(e.now, now)
	out := &e.out
	*out = Output{
		Batch:   state.Batch{Format: e.state.Format(), At: state.At(e.now, wall), Entries: out.Batch.Entries[:0]},
		Replies: out.Replies[:0], Desired: out.Desired[:0], Switches: out.Switches[:0],
	}
	e.orchestrator.Begin(e.now, wall)
	for _, event := range events {
		e.handle(event)
	}
	if e.now >= e.settleAt {
		e.propose(&state.Settle{})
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
	return out
}

func (e *Engine) decide() {
	e.orchestrator.Watch()
	e.collect()
	// Decisions are better once the facts of this step are in the state. They wait for one commit at most, so that a
	// steady stream of facts cannot starve them.
	if e.deferred = len(e.out.Batch.Entries) > 0 && !e.deferred; !e.deferred {
		e.orchestrator.Decide()
		e.collect()
	}
}

func (e *Engine) collect() {
	orders := e.orchestrator.Take()
	for _, command := range orders.Commands {
		e.propose(command)
	}
	e.out.Switches = append(e.out.Switches, orders.Switches...)
	e.out.Studies = append(e.out.Studies, orders.Studies...)
	for _, host := range orders.Retell {
		e.agents.markInTurn(e.agents.byName[host.Name], e.now)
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
		e.about(event.Host, func(a *agent) { e.reported(a, event.Report) })
	case Silent:
		e.about(event.Host, func(a *agent) { e.orchestrator.Silent(a.host) })
	case Heard:
		e.about(event.Host, func(a *agent) { e.orchestrator.Heard(a.host) })
	case Sensed:
		e.about(event.Host, func(a *agent) { e.orchestrator.Sensed(a.host, event.Power, event.Failure, event.Heat) })
	case Warmed:
		e.about(event.Host, func(a *agent) { e.orchestrator.Warmed(a.host, event.Heat) })
	case Switched:
		e.about(event.Host, func(a *agent) {
			e.orchestrator.Switched(a.host, event.Action, event.Failure, event.Unsupported)
		})
	case Loaded:
		e.about(event.Host, func(a *agent) { e.orchestrator.Loaded(a.host, event.Uses) })
	case Served:
		e.about(event.Host, func(a *agent) { e.orchestrator.Served(a.host, event.Loads) })
	case Studied:
		e.orchestrator.Studied(event.Job, event.Finding)
	case Fitted:
		e.about(event.Host, func(a *agent) { e.orchestrator.Fitted(a.host, event.Curve, event.OffWatts, event.BootWatts) })
	}
}

// about drops news of a host that has been removed since.
func (e *Engine) about(name protocol.HostName, handle func(*agent)) {
	if a := e.agents.byName[name]; a != nil {
		handle(a)
	}
}

func (e *Engine) committed(result *state.Result) {
	for i, outcome := range result.Outcomes {
		if len(e.tickets) > 0 && e.tickets[0].entry == i {
			e.out.Replies = append(e.out.Replies, Reply{Ticket: e.tickets[0].ticket, Outcome: outcome})
			e.tickets = e.tickets[1:]
		} else if outcome.Err != nil {
			e.pausedUntil = e.now.Add(rejectionPause)
			e.scheduler.Reconsider()
		}
	}
	e.lastJob = 0
	e.scheduler.Committed()
	for _, job := range result.Jobs {
		e.scheduler.JobChanged(job)
		e.orchestrator.JobChanged(job)
	}
	for _, host := range result.Hosts {
		if a := e.hostChanged(host); a != nil {
			e.agents.mark(a)
		}
	}
	if result.Global || e.agents.patience != e.agents.patienceIn(e.state) {
		e.allChanged()
	}
	e.orchestrator.Committed(result.Global)
}

func (e *Engine) allChanged() {
	e.agents.patience = e.agents.patienceIn(e.state)
	for _, host := range e.state.Hosts {
		e.agents.markInTurn(e.hostChanged(host), e.now)
	}
}

// hostChanged returns the host's agent, or nil if the host has been removed.
func (e *Engine) hostChanged(host *state.Host) *agent {
	current, a := e.state.Host(host.Name), e.agents.byName[host.Name]
	if a != nil && a.host.Host != current {
		e.orchestrator.Remove(a.host)
		e.agents.remove(a)
		a = nil
	}
	if current == nil {
		return nil
	}
	if a == nil {
		a = &agent{host: e.orchestrator.Add(current)}
		e.agents.byName[host.Name] = a
	}
	e.orchestrator.Changed(a.host)
	return a
}
