package services

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// capacityModel knows the load that one replica of a service can serve on each model of host: as declared, else as
// learnt, else as estimated from the other models.
type capacityModel struct {
	job  *state.Job
	unit string
	// byModel is what has been learnt, from replicas with size cores.
	byModel map[string]*autoscale.CapacityEstimator
	size    protocol.CPU
	// perCore is the estimate for the other models. It is out of date unless estimated is set.
	perCore   autoscale.Load
	estimated bool
}

// newCapacityModel starts from what earlier leaders have recorded.
func newCapacityModel(job *state.Job) capacityModel {
	c := capacityModel{
		job: job, unit: job.LoadUnit(), byModel: map[string]*autoscale.CapacityEstimator{}, size: job.Spec.Cores,
	}
	if d := job.Demand; d != nil && d.Source == c.unit {
		for model, capacity := range d.Capacity {
			c.byModel[model] = autoscale.InheritCapacity(fromMilli(capacity))
		}
	}
	return c
}

// followSize forgets what was learnt if an update has changed the size of the replicas.
func (c *capacityModel) followSize() {
	if c.size != c.job.Spec.Cores {
		clear(c.byModel)
		c.size, c.estimated = c.job.Spec.Cores, false
	}
}

// relativeSpeed returns a host's clock as a multiple of the reference clock.
func relativeSpeed(h *state.Host) float64 { return float64(h.Clock()) / float64(state.ReferenceMHz) }

// cores returns those that a replica has on a host.
func (c *capacityModel) cores(h *state.Host) float64 {
	if c.job.Spec.Exclusive {
		return h.Facts.Capacity.CPU.Cores()
	}
	return c.job.Spec.Cores.Cores()
}

// learn takes in what one replica has served with the CPU that it used.
func (c *capacityModel) learn(h *state.Host, attempt *state.Attempt, load ReplicaLoad) {
	spec, model, running := c.job.Spec.Service, h.Facts.Model, &attempt.Submission().Spec
	if spec.Load.Metric == "" || spec.Capacity[model] > 0 || !c.job.Serving(attempt.Task) ||
		running.Service.Load.Metric != spec.Load.Metric || running.Cores != c.size || !load.valid() {
		return
	}
	if c.byModel[model] == nil {
		c.byModel[model] = &autoscale.CapacityEstimator{}
	}
	c.byModel[model].Add(autoscale.Load(load.Load), load.CPU.Cores()/c.cores(h))
	c.estimated = false
}

// learnt returns the capacities that are certain enough to record for later leaders.
func (c *capacityModel) learnt() (all map[string]state.MilliLoad) {
	for model, fit := range c.byModel {
		if capacity, sure := fit.Capacity(); sure && toMilli(capacity) > 0 {
			if all == nil {
				all = map[string]state.MilliLoad{}
			}
			all[model] = toMilli(capacity)
		}
	}
	return all
}

// known returns the capacity of a replica on a model if that is declared or has been learnt, and otherwise zero.
func (c *capacityModel) known(model string) (autoscale.Load, protocol.CapacitySource) {
	if declared := c.job.Spec.Service.Capacity[model]; declared > 0 {
		return autoscale.Load(declared), protocol.CapacityDeclared
	}
	if fit := c.byModel[model]; fit != nil {
		if capacity, sure := fit.Capacity(); sure {
			return capacity, protocol.CapacityLearnt
		}
	}
	return 0, protocol.CapacityEstimated
}

// on returns the load that one replica can serve on a host of a fleet.
func (c *capacityModel) on(h *state.Host, fleet []*host) (autoscale.Load, protocol.CapacitySource) {
	capacity, source := c.known(h.Facts.Model)
	switch {
	case capacity > 0:
		return capacity, source
	case c.unit == state.ReferenceCores:
		return autoscale.Load(c.cores(h) * relativeSpeed(h)), source
	case c.job.Spec.Service.Load.Metric == "":
		return autoscale.Load(c.cores(h)), source
	}
	if !c.estimated {
		c.perCore, c.estimated = c.estimatePerCore(fleet), true
	}
	// Without an estimate there has been no load yet, so any figure will do.
	return cmp.Or(c.perCore, 1) * autoscale.Load(c.cores(h)*relativeSpeed(h)), source
}

// estimatePerCore returns the capacity of a core at the reference clock, for the models whose capacity is not known.
// It is the lowest among the models where it is known, or else the most that a replica has been seen to do, or zero.
func (c *capacityModel) estimatePerCore(fleet []*host) autoscale.Load {
	var lowest, atLeast autoscale.Load
	seen := map[string]bool{}
	for _, h := range fleet {
		if seen[h.Facts.Model] || h.Facts.Capacity.CPU == 0 {
			continue
		}
		seen[h.Facts.Model] = true
		size := autoscale.Load(c.cores(h.Host) * relativeSpeed(h.Host))
		if capacity, _ := c.known(h.Facts.Model); capacity > 0 && (lowest == 0 || capacity/size < lowest) {
			lowest = capacity / size
		} else if fit := c.byModel[h.Facts.Model]; fit != nil {
			bound, _ := fit.Capacity()
			atLeast = max(atLeast, bound/size)
		}
	}
	return cmp.Or(lowest, atLeast)
}
