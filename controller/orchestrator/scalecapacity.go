package orchestrator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// cores returns those that a replica has on a host.
func (s *scaler) cores(h *Host) float64 {
	if s.job.Spec.Exclusive {
		return h.Facts.Capacity.CPU.Cores()
	}
	return s.job.Spec.Cores.Cores()
}

// learn takes in what one replica has served with the CPU that it used.
func (s *scaler) learn(h *Host, attempt *state.Attempt, load ReplicaLoad) {
	spec, model, runs := s.job.Spec.Service, h.Facts.Model, &attempt.Submission().Spec
	if spec.Load.Metric == "" || spec.Capacity[model] > 0 || !s.job.Serving(attempt.Task) ||
		runs.Service.Load.Metric != spec.Load.Metric || runs.Cores != s.size || !load.sane() {
		return
	}
	if s.yields[model] == nil {
		s.yields[model] = &autoscale.Yield{}
	}
	s.yields[model].Add(autoscale.Load(load.Load), load.CPU.Cores()/s.cores(h))
	s.estimated = false
}

// learnt returns the capacities that are worth a new leader's while.
func (s *scaler) learnt() (all map[string]state.MilliLoad) {
	for model, yield := range s.yields {
		if capacity, sure := yield.Capacity(); sure && milliLoad(capacity) > 0 {
			if all == nil {
				all = map[string]state.MilliLoad{}
			}
			all[model] = milliLoad(capacity)
		}
	}
	return all
}

// known returns the capacity of a replica on a model, if that is declared or has been learnt.
func (s *scaler) known(model string) (autoscale.Load, protocol.CapacitySource) {
	if declared := s.job.Spec.Service.Capacity[model]; declared > 0 {
		return autoscale.Load(declared), protocol.CapacityDeclared
	}
	if yield := s.yields[model]; yield != nil {
		if capacity, sure := yield.Capacity(); sure {
			return capacity, protocol.CapacityLearnt
		}
	}
	return 0, protocol.CapacityEstimated
}

// capacityOn returns the load that one replica can serve on a host.
func (s *scaler) capacityOn(o *Orchestrator, h *Host) (autoscale.Load, protocol.CapacitySource) {
	capacity, source := s.known(h.Facts.Model)
	switch {
	case capacity > 0:
		return capacity, source
	case s.unit == state.ReferenceCores:
		return autoscale.Load(s.cores(h) * pace(h)), source
	case s.job.Spec.Service.Load.Metric == "":
		return autoscale.Load(s.cores(h)), source
	}
	if !s.estimated {
		s.perCore, s.estimated = s.estimate(o), true
	}
	// Without a figure there has been no load, so any will do.
	return cmp.Or(s.perCore, 1) * autoscale.Load(s.cores(h)*pace(h)), source
}

// estimate returns the capacity of a core at the reference clock, for models of which nothing is known: the lowest
// among those of which something is, or failing that the most that a replica has shown it can do, or 0.
func (s *scaler) estimate(o *Orchestrator) autoscale.Load {
	var lowest, atLeast autoscale.Load
	seen := map[string]bool{}
	for _, h := range o.hosts {
		if seen[h.Facts.Model] || h.Facts.Capacity.CPU == 0 {
			continue
		}
		seen[h.Facts.Model] = true
		size := autoscale.Load(s.cores(h) * pace(h))
		if capacity, _ := s.known(h.Facts.Model); capacity > 0 && (lowest == 0 || capacity/size < lowest) {
			lowest = capacity / size
		} else if yield := s.yields[h.Facts.Model]; yield != nil {
			bound, _ := yield.Capacity()
			atLeast = max(atLeast, bound/size)
		}
	}
	return cmp.Or(lowest, atLeast)
}

// ServiceLoad describes a service's load since a time. now ties engine time to the calendar.
func (o *Orchestrator) ServiceLoad(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	step := autoscale.Step(o.state.Settings.ScaleWindow.Std())
	load := protocol.ServiceLoad{
		Unit: job.LoadUnit(), Target: job.Spec.Service.Target, Step: protocol.Duration(step),
		History: []protocol.LoadStep{}, Forecast: []protocol.ForecastStep{}, Models: []protocol.ModelCapacity{},
	}
	wall := func(at time.Duration) time.Time { return now.Add(state.Time(at).Sub(now.Time)).Wall() }
	if d := job.Demand; d != nil && d.Source == load.Unit {
		for i, peak := range d.Peaks {
			began := d.Step * time.Duration(d.End-int64(len(d.Peaks)-i))
			if peak != state.NoLoad && now.Time.Sub(state.Time(began+d.Step)) < since {
				load.History = append(load.History, protocol.LoadStep{Time: wall(began), Peak: float64(loadOf(peak))})
			}
		}
	}
	s := o.scaling.byJob[job.ID]
	if s == nil || s.unit != load.Unit {
		return load
	}
	if readings := s.gauge.Readings(); len(readings) > 0 {
		load.Load = new(float64(readings[len(readings)-1]))
	}
	estimates, began := s.gauge.Forecast()
	for i, estimate := range estimates {
		load.Forecast = append(load.Forecast, protocol.ForecastStep{
			Time: wall(began + step*time.Duration(i)), Peak: estimate.Value, Upper: estimate.Upper,
		})
	}
	models := map[string]protocol.ModelCapacity{}
	for _, model := range slices.AppendSeq(slices.Collect(maps.Keys(s.yields)), maps.Keys(job.Spec.Service.Capacity)) {
		if capacity, source := s.known(model); capacity > 0 {
			models[model] = protocol.ModelCapacity{Model: model, Capacity: float64(capacity), Source: source}
		}
	}
	for i, task := range job.Tasks {
		if job.Serving(i) {
			h := o.byName[task.Attempt.Host]
			capacity, source := s.capacityOn(o, h)
			if source == protocol.CapacityEstimated && job.Spec.Service.Load.Metric != "" && s.perCore == 0 {
				continue
			}
			models[h.Facts.Model] = protocol.ModelCapacity{Model: h.Facts.Model, Capacity: float64(capacity), Source: source}
			load.Capacity += float64(capacity)
		}
	}
	for _, model := range slices.Sorted(maps.Keys(models)) {
		load.Models = append(load.Models, models[model])
	}
	return load
}
