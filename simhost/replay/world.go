package replay

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// world drives the engine. It submits the workload's jobs, passes the engine's output to the simulated fleet, and
// hands each task to the runner of its kind.
type world struct {
	*simFleet
	*workload

	state  *state.State
	engine *engine.Engine
	// origin is the wall time of 0.
	origin time.Time
	// wake is when the engine wants its next step.
	wake state.Time
	// spare is the slice of events from the last step, kept for reuse.
	spare      []engine.Event
	iterations int

	batch   batchRunner
	mobile  mobileRunner
	workers workerRunner
	// service is nil unless one is replayed.
	service *service
	// contracts is nil unless jobs are flexible or declare their durations.
	contracts *Contracts
}

// undated is the wall time of 0 for a trace without dates: a Monday at midnight.
var undated = time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)

func newWorld(options *Options) (*world, error) {
	hosts, err := options.Fleet.Hosts(cmp.Or(options.Scale, 1))
	if err != nil {
		return nil, err
	}
	if err := options.HostOrder.sort(hosts, options.Seed); err != nil {
		return nil, err
	}
	contention := *cmp.Or(options.Contention, new(1.0))
	if !(contention >= 0 && contention <= 100) {
		return nil, fmt.Errorf("contention: %g is not between 0 and 100", contention)
	}
	w := emptyWorld(options, contention)
	if err := w.admit(options, hosts, w.totals.skipped); err != nil {
		return nil, err
	}
	w.origin = cmp.Or(options.Trace.Start, undated).Add(w.first)
	w.origin = cmp.Or(options.Start, w.origin)
	if err := cmp.Or(w.allowFlexibility(options), w.loadSeries(options)); err != nil {
		return nil, err
	}

	settings := DefaultSettings(options.Fleet, options.Trace)
	if options.Settings != nil {
		settings = *options.Settings
	}
	if options.Policy.adjust != nil {
		options.Policy.adjust(&settings)
	}
	settings.Mode, settings.MoveDeadline = protocol.Act, protocol.Duration(maxStall) // replayed moves never abort
	if settings.TimeZone != "UTC" {
		zone, err := time.LoadLocation(settings.TimeZone)
		if err != nil {
			return nil, fmt.Errorf("time_zone: %w", err)
		}
		w.origin = w.origin.In(zone)
	}
	setup := state.Batch{At: state.At(0, w.origin)}
	setup.Entries = append(setup.Entries, state.Entry{Command: &state.SetSettings{Settings: settings}})
	for i := range hosts {
		for _, command := range w.addHost(&hosts[i]) {
			setup.Entries = append(setup.Entries, state.Entry{Command: command})
		}
	}
	for _, outcome := range w.state.Apply(setup).Outcomes {
		if outcome.Err != nil {
			return nil, outcome.Err
		}
	}
	if measured(options.Trace) {
		w.mobile.stepDemand()
	}
	placement, power := options.Policy.hooks(w)
	w.engine = engine.New(w.state, engine.Options{Term: 1, Reliable: true, Placement: placement, Power: power}, 0)
	return w, nil
}

func emptyWorld(options *Options, contention float64) *world {
	hosts := &simFleet{
		byName: map[protocol.HostName]*host{}, log: newLogs(options.Runs, options.Power),
		totals: totals{skipped: map[trace.Reason]int{}},
	}
	jobs := &workload{reference: cmp.Or(options.Fleet.ReferenceMHz, state.ReferenceMHz), jobs: map[protocol.JobID]*job{}}
	w := &world{simFleet: hosts, workload: jobs, state: state.New()}
	w.batch, w.mobile = batchRunner{hosts, jobs}, mobileRunner{hosts, jobs}
	w.workers = workerRunner{hosts, jobs, w.state, contention}
	hosts.execute = w.dispatch
	return w
}

// dispatch passes an agent's stops, moves and starts to the runners.
func (w *world) dispatch(h *host, effects *core.Effects) {
	if w.service != nil {
		w.service.execute(h, effects)
	}
	for _, id := range effects.Stop {
		if !w.workers.stop(h, id) {
			w.mobile.leave(h.attempt(id), protocol.Stopped)
		}
	}
	for _, id := range effects.Resume {
		w.mobile.run(h.attempt(id))
	}
	for i := range effects.Send {
		w.mobile.send(h.attempt(effects.Send[i].ID), effects.Send[i].Move)
	}
	for starts := effects.Start; len(starts) > 0; {
		switch logged := w.jobs[starts[0].Job].trace; {
		case logged.Profile != nil:
			w.mobile.start(h, &starts[0])
			starts = starts[1:]
		case runsAsWorkers(logged):
			w.workers.start(h, &starts[0])
			starts = starts[1:]
		default:
			starts = w.batch.start(h, starts)
		}
	}
	if h.measured.added {
		w.workers.updatePaces(h)
	}
	w.mobile.updateLoad(h)
}

// stepUntilIdle steps the engine until nothing more happens at the present time. Messages and commits take no time.
func (w *world) stepUntilIdle() error {
	wall := w.origin.Add(w.now)
	for {
		w.collectReports()
		events := w.events
		w.events = w.spare[:0]
		out := w.engine.Step(state.Time(w.now), wall, events)
		if len(out.Faults) > 0 { // a cluster would go on without that job or host, but the figures would mislead
			return fmt.Errorf("the engine or the policy has panicked: %w", out.Faults[0])
		}
		w.spare, w.wake = events, out.Wake
		if len(out.Batch.Entries) > 0 {
			result := w.state.Apply(out.Batch)
			w.events = append(w.events, engine.Committed{Result: result})
			w.note(result)
		}
		for _, reply := range out.Replies {
			if reply.Err != nil && reply.Ticket == ownTicket {
				return reply.Err
			} else if reply.Err != nil {
				return fmt.Errorf("job %s: %w", w.arrivals[reply.Ticket].ID, reply.Err)
			}
		}
		for i := range out.Desired {
			w.deliver(w.byName[out.Desired[i].Host], &out.Desired[i].Desired)
		}
		w.runFits(out.Fits)
		for _, order := range out.Switches {
			w.switchPower(w.byName[order.Host], order)
		}
		if len(w.events)+len(w.reporting) == 0 {
			return nil
		}
	}
}

// request hands the engine a command of the replay's own.
func (w *world) request(command state.Command) {
	w.events = append(w.events, engine.Request{Ticket: ownTicket, Command: command})
}

const ownTicket engine.Ticket = math.MaxUint64

// runFits runs the engine's slow fits. They take no time in a replay.
func (w *world) runFits(studies []engine.ForecastFit) {
	for _, study := range studies {
		w.events = append(w.events, engine.ForecastFitted{Job: study.Job, Finding: study.Run()})
	}
}

// maxStall is how long jobs may wait with nothing running before the replay gives up on the policy.
const maxStall = 30 * 24 * time.Hour

// advance moves the clock to the next millisecond in which something happens, and lets that happen.
func (w *world) advance() error {
	next := min(w.timers.next(), time.Duration(w.wake))
	if w.submitted < len(w.arrivals) {
		next = min(next, w.arrival(w.submitted))
	} else if w.running == 0 && next-w.lastProgress > maxStall {
		stuck := w.state.JobsInOrder()[0]
		return fmt.Errorf("job %s never starts under this policy and these settings: %s",
			w.jobs[stuck.ID].trace.ID, w.engine.Waiting(stuck).Waiting)
	}
	w.now = max(roundUp(next), w.now)
	for w.timers.next() <= w.now {
		w.timers.pop().do()
	}
	for w.submitted < len(w.arrivals) && w.arrival(w.submitted) <= w.now {
		w.submit()
	}
	return nil
}

func roundUp(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}
