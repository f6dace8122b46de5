package services

import (
	"maps"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// describe is Manager.Describe.
func (a *autoscaler) describe(job *state.Job, now state.Moment, since time.Duration) protocol.ServiceLoad {
	step := autoscale.Step(a.state.Settings.ScaleWindow.Std())
	load := protocol.ServiceLoad{
		Unit: job.LoadUnit(), Target: job.Spec.Service.Target, Step: protocol.Duration(step),
		History: []protocol.LoadStep{}, Forecast: []protocol.ForecastStep{}, Models: []protocol.ModelCapacity{},
	}
	wall := func(at time.Duration) time.Time { return now.Add(state.Time(at).Sub(now.Time)).Wall() }
	if d := job.Demand; d != nil && d.Source == load.Unit {
		for i, peak := range d.Peaks {
			began := d.Step * time.Duration(d.End-int64(len(d.Peaks)-i))
			if peak != state.NoLoad && now.Time.Sub(state.Time(began+d.Step)) < since {
				load.History = append(load.History, protocol.LoadStep{Time: wall(began), Peak: float64(fromMilli(peak))})
			}
		}
	}
	s := a.byJob[job.ID]
	if s == nil || s.capacity.unit != load.Unit {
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
	a.describeCapacity(job, &s.capacity, &load)
	return load
}

// describeCapacity fills in the capacity of the replicas that serve, and that of one replica on each model of host.
func (a *autoscaler) describeCapacity(job *state.Job, c *capacityModel, load *protocol.ServiceLoad) {
	models := map[string]protocol.ModelCapacity{}
	for _, model := range slices.AppendSeq(slices.Collect(maps.Keys(c.byModel)), maps.Keys(job.Spec.Service.Capacity)) {
		if capacity, source := c.known(model); capacity > 0 {
			models[model] = protocol.ModelCapacity{Model: model, Capacity: float64(capacity), Source: source}
		}
	}
	for i, task := range job.Tasks {
		if !job.Serving(i) {
			continue
		}
		h := a.byName[task.Attempt.Host]
		capacity, source := c.on(h.Host, a.hosts)
		if source == protocol.CapacityEstimated && job.Spec.Service.Load.Metric != "" && c.perCore == 0 {
			continue
		}
		models[h.Facts.Model] = protocol.ModelCapacity{Model: h.Facts.Model, Capacity: float64(capacity), Source: source}
		load.Capacity += float64(capacity)
	}
	for _, model := range slices.Sorted(maps.Keys(models)) {
		load.Models = append(load.Models, models[model])
	}
}
