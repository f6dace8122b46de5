package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/trace"
)

// Service is a load to be replayed as one service, whose replicas each have a host to themselves. A host's capacity
// goes by its cores and clock, and the load is spread in proportion to that.
type Service struct {
	// Load has a value in any unit for each Step, which holds throughout the step.
	Load []float64
	Step time.Duration
	// Start is the date of the first value, or zero.
	Start time.Time
	// Peak is the share of the whole fleet's capacity that the highest value stands for, and Target the utilisation
	// that the service aims at. Zero means 0.8.
	Peak, Target float64
	// ScoreFrom is the time before which nothing counts in the summary, because forecasts are still being learnt.
	ScoreFrom time.Duration
}

const (
	usualShare = 0.8
	// maxTicks bounds the time that a replay takes. It is nearly ten years at the default window.
	maxTicks  = 5_000_000
	serviceID = "service"
)

func (s *Service) length() time.Duration { return s.Step * time.Duration(len(s.Load)) }

func (s *Service) validate() error {
	switch {
	case len(s.Load) == 0 || s.Step < time.Millisecond || s.Step > math.MaxInt64/4/time.Duration(len(s.Load)):
		return errors.New("a service needs a load, in steps of at least a millisecond and for under 70 years")
	case slices.ContainsFunc(s.Load, func(v float64) bool { return !(v >= 0) || math.IsInf(v, 0) }):
		return errors.New("the load has a value that is negative or no number, which no replica can serve")
	case slices.Max(s.Load) == 0:
		return errors.New("the load is zero throughout, so there is no peak to scale the fleet to")
	case !(s.Peak >= 0.001 && s.Peak <= 10):
		return fmt.Errorf("peak: %g is not between 0.001 and 10; write 0.8 for 80%% of the fleet", s.Peak)
	case !(s.Target >= 0.01 && s.Target <= 1):
		return fmt.Errorf("target: %g is not between 0.01 and 1; write 0.8 for 80%%", s.Target)
	case s.ScoreFrom < 0 || s.ScoreFrom >= s.length():
		return fmt.Errorf("nothing is left to score from %v on, for the load lasts %v",
			protocol.Duration(s.ScoreFrom), protocol.Duration(s.length()))
	}
	return nil
}

// service is what the world knows of a replayed service. Its loads and capacities are in cores at the reference clock.
type service struct {
	Service
	*simFleet
	replicas []replica
	// load is the demand now, and capacity that of the replicas.
	load, capacity float64
	// highest and mean are of the whole load, once a baseline has asked.
	highest, mean float64
	sampleDue     bool
	score         serviceScore
}

type replica struct {
	host  *host
	id    protocol.AttemptID
	start time.Duration
}

func capacityOf(facts *protocol.HostFacts) float64 {
	return facts.Capacity.CPU.Cores() * float64(facts.MHz) / float64(state.ReferenceMHz)
}

// runService replays a service until its load ends.
func runService(ctx context.Context, options *Options) (*Summary, error) {
	w, err := newServiceWorld(options)
	if err != nil {
		return nil, err
	}
	s := w.service
	for end := s.length(); w.now < end; w.iterations++ {
		if err := w.stepUntilIdle(); err != nil {
			return nil, err
		}
		if w.iterations%1024 == 0 {
			if options.Progress != nil {
				options.Progress(int(w.now/s.Step), len(s.Load))
			}
			if err := ctx.Err(); err != nil {
				return nil, fmt.Errorf("the replay was stopped after %s of the load: %w", protocol.Duration(w.now).About(), err)
			}
		}
		w.now = min(max(roundUp(min(w.timers.next(), time.Duration(w.wake), end)), w.now), end)
		for w.now < end && w.timers.next() <= w.now {
			w.timers.pop().do()
		}
	}
	for _, r := range s.replicas {
		w.log.run(serviceID, r.host.Name, r.host.Facts.Capacity.CPU, r.start, w.now)
	}
	return w.summariseService(options), w.log.close()
}

func newServiceWorld(options *Options) (*world, error) {
	s := &service{Service: *options.Service}
	s.Peak, s.Target = cmp.Or(s.Peak, usualShare), cmp.Or(s.Target, usualShare)
	if options.Fleet == nil || options.Trace != nil || options.From != 0 || options.Until != 0 ||
		len(options.Carbon)+len(options.Prices) > 0 {
		return nil, errors.New("a replay of a service needs a fleet, and takes no trace, From, Until, Carbon or Prices")
	} else if err := s.validate(); err != nil {
		return nil, err
	}
	options.Trace = &trace.Trace{Start: s.Start, Jobs: []trace.Job{
		{ID: serviceID, Tasks: 1, Each: protocol.Resources{CPU: 1}, Runtime: s.length()},
	}}
	w, err := newWorld(options)
	if err != nil {
		return nil, err
	}
	window := w.state.Settings.ScaleWindow
	if len(w.hosts) > protocol.MaxReplicas {
		return nil, fmt.Errorf("the fleet has %d hosts, and a service has at most %d replicas; use a smaller fleet",
			len(w.hosts), protocol.MaxReplicas)
	} else if s.length()/autoscale.Tick(window.Std()) > maxTicks {
		return nil, fmt.Errorf("%s of load is too long for a scale_window of %v; replay a part of it",
			protocol.Duration(s.length()).About(), window)
	}
	spec := protocol.JobSpec{
		Name: serviceID, Command: replayedCommand, Cores: w.hosts[0].Facts.Capacity.CPU, Exclusive: true,
		Platforms: asProcess, Arch: w.archs, Service: &protocol.ServiceSpec{
			Max: len(w.hosts), Target: s.Target, Capacity: map[string]float64{},
			Health: protocol.HealthCheck{Kind: protocol.HealthNone}, Load: protocol.LoadSource{Metric: "load"},
		},
	}
	var whole float64
	for _, h := range w.hosts {
		spec.Cores, whole = min(spec.Cores, h.Facts.Capacity.CPU), whole+capacityOf(&h.Facts)
		spec.Service.Capacity[h.Facts.Model] = capacityOf(&h.Facts)
	}
	highest := slices.Max(s.Load)
	s.Load = slices.Clone(s.Load)
	for i := range s.Load {
		s.Load[i] = s.Load[i] / highest * s.Peak * whole
	}
	s.simFleet, w.service, w.submitted = w.simFleet, s, 1
	submit := &state.Submit{Submission: state.Submission{Spec: spec.WithDefaults(w.archs[0])}}
	w.events = append(w.events, engine.Request{Command: submit})
	w.timers.add(timer{at: s.ScoreFrom, do: s.beginScore})
	s.stepLoad(0)
	return w, nil
}

// stepLoad moves the demand on to a step, and waits for the next that differs.
func (s *service) stepLoad(step int) {
	s.score.advance(s, s.now)
	s.load = s.Load[step]
	s.spreadLoad()
	if ahead := slices.IndexFunc(s.Load[step:], func(load float64) bool { return load != s.load }); ahead > 0 {
		s.timers.add(timer{at: s.Step * time.Duration(step+ahead), do: func() { s.stepLoad(step + ahead) }})
	}
}

// spreadLoad follows a change of the demand or of the replicas. The engine hears of it with the next heartbeat.
func (s *service) spreadLoad() {
	s.capacity = 0
	for _, r := range s.replicas {
		s.capacity += capacityOf(&r.host.Facts)
	}
	for _, r := range s.replicas {
		s.meter(r.host)
		r.host.busy = max(protocol.CPU(math.Round(min(s.load/s.capacity, 1)*float64(r.host.Facts.Capacity.CPU))), 1)
		s.updateWatts(r.host)
	}
	if !s.sampleDue {
		s.sampleDue = true
		s.timers.add(timer{at: s.now + sampleDelay, do: s.sampleReplicas})
	}
}

// sampleReplicas reports the requests that reach each replica, whether or not it can serve them all.
func (s *service) sampleReplicas() {
	s.sampleDue = false
	loads := make([]orchestrator.ReplicaLoad, len(s.replicas))
	for i, r := range s.replicas {
		share := capacityOf(&r.host.Facts) / s.capacity
		loads[i] = orchestrator.ReplicaLoad{Attempt: r.id, Load: s.load * share, CPU: r.host.busy}
		s.events = append(s.events, engine.ReplicaLoad{Host: r.host.Name, Loads: loads[i : i+1]})
	}
}

// execute carries out an agent's starts and stops in the replay of a service, and leaves none in effects.
func (s *service) execute(h *host, effects *core.Effects) {
	s.score.advance(s, s.now)
	for _, id := range effects.Stop {
		at := slices.IndexFunc(s.replicas, func(r replica) bool { return r.id == id })
		start := s.replicas[at].start
		s.replicas, h.busy = slices.Delete(s.replicas, at, at+1), 0
		h.agent.Finished(id, protocol.Result{Outcome: protocol.Stopped, Runtime: protocol.Duration(s.now - start)})
		s.log.run(serviceID, h.Name, h.Facts.Capacity.CPU, start, s.now)
	}
	for i := range effects.Start {
		s.replicas = append(s.replicas, replica{host: h, id: effects.Start[i].ID, start: s.now})
		s.score.starts++
		h.agent.Started(effects.Start[i].ID, 0)
	}
	effects.Start, effects.Stop = effects.Start[:0], effects.Stop[:0]
	s.spreadLoad()
}
