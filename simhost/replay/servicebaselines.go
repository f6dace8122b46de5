package replay

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/orchestrator/autoscale"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// ServicePolicies returns the built-in policies for a Service: the baselines, then Hepor's own. The baselines differ
// from it only in the capacity that they ask for. They share its choice of hosts and its way of switching them.
func ServicePolicies() []Policy {
	// The limits on boots cost energy, so keeping them would make the baselines look worse than they are.
	unlimited := func(s *protocol.Settings) { s.MinOn, s.BootsPerDay, s.BootsAtOnce = 0, 1_000_000, 1_000_000 }
	return []Policy{
		{Name: "static", size: sizeForPeak, adjust: unlimited},
		{Name: "reactive", size: sizeReactively, adjust: unlimited},
		{Name: "oracle", size: sizeByOracle, adjust: unlimited},
		{Name: hepor},
	}
}

// sizer says what the service of a world needs, given the latest readings of its load.
type sizer func(w *world, readings []autoscale.Load) autoscale.CapacityNeed

func (size sizer) hook(w *world) orchestrator.Sizer {
	if size == nil {
		return nil
	}
	return func(_ *state.Job, readings []autoscale.Load) autoscale.CapacityNeed { return size(w, readings) }
}

func (w *world) flat(rule string, load autoscale.Load, readings []autoscale.Load) autoscale.CapacityNeed {
	basis := autoscale.Basis{Rule: rule, Now: readings[len(readings)-1]}
	return autoscale.Flat(w.state.Settings.ScaleWindow.Std(), load/autoscale.Load(w.service.Target), basis)
}

// sizeForPeak holds the highest load at the target throughout, on the hosts that do that best. The others sleep.
func sizeForPeak(w *world, readings []autoscale.Load) autoscale.CapacityNeed {
	s := w.service
	if s.highest == 0 {
		s.highest, s.mean = slices.Max(s.Load), mean(s.Load)
	}
	outlook := w.flat("static", autoscale.Load(s.highest), readings)
	outlook.Mean = autoscale.Load(s.mean)
	return outlook
}

// sizeReactively holds the latest reading at the target, and gives up capacity that half a window has not needed.
func sizeReactively(w *world, readings []autoscale.Load) autoscale.CapacityNeed {
	outlook := w.flat("reactive", readings[len(readings)-1], readings)
	outlook.Keep = slices.Max(readings) / autoscale.Load(w.service.Target)
	return outlook
}

// sizeByOracle holds the true load at the target. It gives up a host if the load will not need it for as long as a
// sleep takes to pay, which on a fleet of one model is the least energy for that target.
func sizeByOracle(w *world, readings []autoscale.Load) autoscale.CapacityNeed {
	s, outlook := w.service, w.flat("oracle", 0, readings)
	until := func(ahead time.Duration) []float64 {
		return s.Load[w.now/s.Step : min(int((w.now+ahead-1)/s.Step)+1, len(s.Load))]
	}
	var pays time.Duration
	for _, r := range s.replicas {
		model := &r.host.Power
		cycle := model.Shutdown.Time + w.state.Settings.MinOff + model.Boot.Time
		pays = max(pays, min(state.BreakEven(model), 24*time.Hour), cycle.Std()+outlook.Tick)
	}
	for i := range outlook.Need {
		outlook.Need[i] = autoscale.Load(slices.Max(until(outlook.Tick*time.Duration(i+1))) / s.Target)
	}
	outlook.Keep = autoscale.Load(slices.Max(until(max(pays, outlook.Tick))) / s.Target)
	outlook.Mean = autoscale.Load(mean(until(outlook.Tick * time.Duration(len(outlook.Need)))))
	return outlook
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}
