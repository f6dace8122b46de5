package services

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/scheduler"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// roundBuilder turns a service and the fleet into the plain values of an autoscale.Round.
type roundBuilder struct {
	*cluster
	job      *state.Job
	capacity *capacityModel
	round    autoscale.Round
	views    map[*host]*autoscale.Host
	// pending counts the replicas that wait for each host.
	pending map[*host]int
	// startUp is how long a replica takes from its placement until it serves.
	startUp time.Duration
}

func (a *autoscaler) buildRound(s *scaler) *autoscale.Round {
	job, spec, settings, now := s.job, s.job.Spec.Service, &a.state.Settings, a.queue.Now()
	b := &roundBuilder{
		cluster: a.cluster, job: job, capacity: &s.capacity, views: make(map[*host]*autoscale.Host, len(job.Tasks)),
	}
	r := &b.round
	*r = autoscale.Round{
		Min: spec.Min, Max: spec.Max, Target: spec.Target, MaxHeat: settings.MaxHeat, Busy: job.Service.Updating,
		Replicas: make([]autoscale.Replica, 0, len(job.Tasks)),
	}
	healthy := b.addReplicas(func(task int) bool {
		_, known := a.loadOfReplica(job, task)
		return known
	})
	if a.sizer != nil {
		r.CapacityNeed = a.sizer(job, s.gauge.Readings())
	} else {
		limits := autoscale.Limits{Tolerance: settings.ScaleTolerance, Threshold: settings.ScaleThreshold}
		r.CapacityNeed = s.gauge.CapacityNeed(spec.Target, healthy, limits)
	}
	starting := slices.ContainsFunc(r.Replicas, func(replica autoscale.Replica) bool { return replica.Delay > 0 })
	if !starting {
		s.allServedAt = now
	}
	r.Stalled = now.Sub(s.allServedAt) > s.gauge.Window()+spec.Health.StartWithin.Std()
	r.Swap = now >= s.swapAt && !starting && !r.Busy && settings.Mode == protocol.Act && a.state.Freeze == nil &&
		settings.Migration != protocol.MigrateNever
	if r.WantsHosts() {
		b.addHosts()
	}
	return r
}

// addReplicas lists the service's replicas, and returns the capacity of those that serve. A replacement is left out
// until it has taken over. measured reports whether a replica's load is known.
func (b *roundBuilder) addReplicas(measured func(task int) bool) (healthy autoscale.Load) {
	job, r := b.job, &b.round
	var unplaced []int
	for i := range job.Tasks {
		if !job.Active(i) {
			continue
		}
		replica, attempt := &job.Service.Replicas[i], job.Tasks[i].Attempt
		running, h := job.Tasks[i].State == protocol.Running, b.byName[replica.Wanted]
		if running {
			h = b.byName[attempt.Host]
		}
		switch {
		case replica.Replaces != nil:
			r.Busy = true
		case h == nil:
			unplaced = append(unplaced, i)
		case job.Serving(i) && h.power.Agent() == protocol.AgentSilent:
			// It may be dead, so it counts towards the minimum and the maximum, and has no capacity.
			r.Replicas, r.Busy = append(r.Replicas, autoscale.Replica{Task: i, Host: placeholderHost(0)}), true
		case job.Serving(i):
			r.Replicas, r.Busy = append(r.Replicas, autoscale.Replica{Task: i, Host: b.viewOf(h)}), r.Busy || !measured(i)
			healthy, b.startUp = healthy+b.viewOf(h).Capacity, max(b.startUp, replica.Passed.Time.Sub(attempt.Placed.Time))
		default:
			if !running {
				if b.pending == nil {
					b.pending = map[*host]int{}
				}
				b.pending[h]++
			}
			delay := max(h.node.ReadyIn(b.queue.Now()), 1)
			r.Replicas = append(r.Replicas, autoscale.Replica{Task: i, Host: b.viewOf(h), Delay: delay})
		}
	}
	// A replica that the scheduler is to place counts as an average one. If one that keeps failing counted as nothing,
	// a broken service would grow to its maximum.
	average := healthy / autoscale.Load(max(len(r.Replicas), 1))
	for _, i := range unplaced {
		r.Replicas = append(r.Replicas, autoscale.Replica{Task: i, Host: placeholderHost(average), Delay: 1})
	}
	return healthy
}

// placeholderHost stands for a host that is not known, and draws nothing.
func placeholderHost(capacity autoscale.Load) *autoscale.Host {
	return &autoscale.Host{Capacity: capacity, Model: &protocol.PowerModel{Watts: protocol.Curve{0, 0}}}
}

// viewOf returns the one value that stands for a host in the round.
func (b *roundBuilder) viewOf(h *host) *autoscale.Host {
	if view := b.views[h]; view != nil {
		return view
	}
	other := h.power.Conditions().Foreign.CPU
	needed := h.node.StaysOn() || b.state.Settings.Mode != protocol.Act
	for _, attempt := range h.Attempts() {
		if attempt.Job() != b.job {
			other, needed = other+attempt.Reserved.CPU, true
		}
	}
	capacity, _ := b.capacity.on(h.Host, b.hosts)
	availability, cores := h.node.Availability(), max(h.Facts.Capacity.CPU.Cores(), 1e-3)
	b.views[h] = &autoscale.Host{
		Name: h.Name, Kind: h.Facts.Model, Model: h.Model(), Capacity: capacity, Share: b.capacity.cores(h.Host) / cores,
		Other: min(other.Cores()/cores, 1), Asleep: availability == scheduler.Asleep || availability == scheduler.Stopping,
		Needed: needed, Heat: h.power.Heat(),
	}
	return b.views[h]
}

// addHosts lists the hosts with room. Of those that are alike it takes no more than the service could use.
func (b *roundBuilder) addHosts() {
	type kind struct {
		model             string
		availability      scheduler.Availability
		idle, hot, inView bool
	}
	now, listed := b.queue.Now(), map[kind]int{}
	for _, h := range b.hosts {
		hot := h.Power == protocol.PowerOn && h.power.Heat() > b.round.MaxHeat
		slots := b.scheduler.Vacancy(b.job, h.node, now) - b.pending[h]
		if hot && h.Suits(&b.job.Spec) {
			slots = 1 // it is ineligible already, and is listed so that the decision's reason counts it
		}
		claimed := h.node.NeededFrom() != state.Never && b.pending[h] == 0
		if slots <= 0 || claimed || h.Awaited() {
			continue
		}
		key := kind{h.Facts.Model, h.node.Availability(), len(h.Attempts()) == 0, hot, b.views[h] != nil}
		listed[key]++
		if listed[key] <= b.round.Max+1 {
			view := b.viewOf(h)
			view.Slots, view.Delay = slots, h.node.ReadyIn(now)+b.startUp
			b.round.Hosts = append(b.round.Hosts, view)
		}
	}
}
