package orchestrator

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// serviceSurvey turns a service and the fleet into the plain values of a round.
type serviceSurvey struct {
	o *Orchestrator
	*scaler
	round autoscale.Round
	views map[*Host]*autoscale.Host
	// pending counts the replicas that wait for each host.
	pending map[*Host]int
	// startUp is how long a replica takes from its placement until it serves.
	startUp time.Duration
}

func (o *Orchestrator) surveyService(s *scaler) *autoscale.Round {
	job, spec, settings := s.job, s.job.Spec.Service, &o.state.Settings
	v := &serviceSurvey{o: o, scaler: s, views: make(map[*Host]*autoscale.Host, len(job.Tasks))}
	r := &v.round
	*r = autoscale.Round{
		Min: spec.Min, Max: spec.Max, Target: spec.Target, MaxHeat: settings.MaxHeat, Busy: job.Service.Updating,
		Replicas: make([]autoscale.Replica, 0, len(job.Tasks)),
	}
	healthy := v.listReplicas()
	if o.policy.Size != nil {
		r.Outlook = o.policy.Size(job, s.gauge.Readings())
	} else {
		limits := autoscale.Limits{Tolerance: settings.ScaleTolerance, Threshold: settings.ScaleThreshold}
		r.Outlook = s.gauge.Outlook(spec.Target, healthy, limits)
	}
	coming := slices.ContainsFunc(r.Replicas, func(replica autoscale.Replica) bool { return replica.Delay > 0 })
	if !coming {
		s.wholeAt = o.now
	}
	r.Stalled = o.now.Sub(s.wholeAt) > s.gauge.Window()+spec.Health.StartWithin.Std()
	r.Swap = o.now >= s.swapAt && !coming && !r.Busy && settings.Mode == protocol.Act && o.state.Freeze == nil &&
		settings.Migration != protocol.MigrateNever
	if r.WantsHosts() {
		v.listHosts()
	}
	return r
}

// listReplicas returns the capacity of those that serve. A replacement is left out until it has taken over.
func (v *serviceSurvey) listReplicas() (healthy autoscale.Load) {
	job, r := v.job, &v.round
	var homeless []int
	for i := range job.Tasks {
		if !job.Active(i) {
			continue
		}
		replica, attempt := &job.Service.Replicas[i], job.Tasks[i].Attempt
		running, h := job.Tasks[i].State == protocol.Running, v.o.byName[replica.Wanted]
		if running {
			h = v.o.byName[attempt.Host]
		}
		switch {
		case replica.Replaces != nil:
			r.Busy = true
		case h == nil:
			homeless = append(homeless, i)
		case job.Serving(i) && h.agent == Silent: // it may be dead, so it counts towards the bounds and carries nothing
			r.Replicas, r.Busy = append(r.Replicas, autoscale.Replica{Task: i, Host: v.nowhere(0)}), true
		case job.Serving(i):
			_, measured := v.o.servedBy(job, i)
			r.Replicas, r.Busy = append(r.Replicas, autoscale.Replica{Task: i, Host: v.view(h)}), r.Busy || !measured
			healthy, v.startUp = healthy+v.view(h).Capacity, max(v.startUp, replica.Passed.Time.Sub(attempt.Placed.Time))
		default:
			if !running {
				if v.pending == nil {
					v.pending = map[*Host]int{}
				}
				v.pending[h]++
			}
			r.Replicas = append(r.Replicas, autoscale.Replica{Task: i, Host: v.view(h), Delay: max(h.node.ReadyIn(v.o.now), 1)})
		}
	}
	// A replica that the scheduler is to place counts as an average one. If one that keeps failing counted as nothing,
	// a broken service would grow to its maximum.
	average := healthy / autoscale.Load(max(len(r.Replicas), 1))
	for _, i := range homeless {
		r.Replicas = append(r.Replicas, autoscale.Replica{Task: i, Host: v.nowhere(average), Delay: 1})
	}
	return healthy
}

func (v *serviceSurvey) nowhere(capacity autoscale.Load) *autoscale.Host {
	return &autoscale.Host{Capacity: capacity, Model: &protocol.PowerModel{Watts: protocol.Curve{0, 0}}}
}

func (v *serviceSurvey) view(h *Host) *autoscale.Host {
	if view := v.views[h]; view != nil {
		return view
	}
	other := h.conditions.Foreign.CPU
	needed := h.node.StaysOn() || v.o.state.Settings.Mode != protocol.Act
	for _, attempt := range h.Attempts() {
		if attempt.Job() != v.job {
			other, needed = other+attempt.Reserved.CPU, true
		}
	}
	capacity, _ := v.capacityOn(v.o, h)
	standing, cores := h.node.Standing(), max(h.Facts.Capacity.CPU.Cores(), 1e-3)
	v.views[h] = &autoscale.Host{
		Name: h.Name, Kind: h.Facts.Model, Model: h.Model(), Capacity: capacity, Share: v.cores(h) / cores,
		Other: min(other.Cores()/cores, 1), Asleep: standing == scheduler.Asleep || standing == scheduler.Stopping,
		Needed: needed, Heat: h.heat(),
	}
	return v.views[h]
}

// listHosts finds the hosts with room. Of those that are alike it takes no more than the service could use.
func (v *serviceSurvey) listHosts() {
	type kind struct {
		model          string
		standing       scheduler.Availability
		idle, hot, own bool
	}
	o, listed := v.o, map[kind]int{}
	for _, h := range o.hosts {
		hot := h.Power == protocol.PowerOn && h.heat() > v.round.MaxHeat
		slots := o.scheduler.Vacancy(v.job, h.node, o.now) - v.pending[h]
		if hot && h.Suits(&v.job.Spec) {
			slots = 1 // it is barred already, and is listed so that the reason counts it
		}
		claimed := h.node.NeededFrom() != state.Never && v.pending[h] == 0
		if slots <= 0 || claimed || h.awaited {
			continue
		}
		key := kind{h.Facts.Model, h.node.Standing(), len(h.Attempts()) == 0, hot, v.views[h] != nil}
		if listed[key]++; listed[key] <= v.round.Max+1 {
			view := v.view(h)
			view.Slots, view.Delay = slots, h.node.ReadyIn(o.now)+v.startUp
			v.round.Hosts = append(v.round.Hosts, view)
		}
	}
}
