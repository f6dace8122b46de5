package replay

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// ServiceSummary is the part of a Summary that only a service has.
type ServiceSummary struct {
	// ScoreFrom is when the rest of the summary begins to count. WholeEnergyKWh includes the time before.
	ScoreFrom      protocol.Duration `json:"score_from_s"`
	WholeEnergyKWh float64           `json:"whole_energy_kwh"`
	Step           protocol.Duration `json:"step_s"`
	Steps          int               `json:"steps"`
	Peak           float64           `json:"peak"`
	Target         float64           `json:"target"`

	MeanReplicas float64 `json:"mean_replicas"`
	// Starts counts the replicas that were started.
	Starts int `json:"starts"`
	// OverTargetPercent is the share of the time in which the replicas were loaded beyond their target.
	OverTargetPercent float64 `json:"over_target_percent"`

	// Demand and Capacity are means over equal parts of the whole replay, as shares of the fleet's capacity, for plots.
	Demand, Capacity []float64 `json:"-"`
}

// serviceScore integrates a service's demand and capacity between their changes.
type serviceScore struct {
	at time.Duration
	serviceCounts
	// before is the totals, and bootsBefore the boots, when the score began.
	before           totals
	bootsBefore      int
	demand, capacity [loadSteps]float64
}

// serviceCounts are in seconds, or in seconds times a load or a number of replicas.
type serviceCounts struct {
	demanded, unserved, overloaded, overTarget, replicas float64
	starts                                               int
}

// advance comes before every change of a service's load or replicas.
func (c *serviceScore) advance(s *service, now time.Duration) {
	seconds := (now - c.at).Seconds()
	c.demanded, c.replicas = c.demanded+s.load*seconds, c.replicas+float64(len(s.replicas))*seconds
	const rounding = 1 + 1e-6
	if s.load > s.capacity*rounding {
		c.unserved, c.overloaded = c.unserved+(s.load-s.capacity)*seconds, c.overloaded+seconds
	}
	if s.load > s.capacity*s.Target*rounding {
		c.overTarget += seconds
	}
	for part := s.length()/loadSteps + 1; c.at < now; {
		until := min(c.at.Truncate(part)+part, now)
		share := float64(until-c.at) / float64(part)
		c.demand[c.at/part] += s.load * share
		c.capacity[c.at/part] += s.capacity * share
		c.at = until
	}
}

func (s *service) beginScore() {
	c := &s.score
	c.advance(s, s.now)
	for _, h := range s.hosts {
		s.meter(h)
		c.bootsBefore += h.boots
	}
	s.totals.change(s.now, 0)
	c.serviceCounts, c.before, s.totals.peak = serviceCounts{}, s.totals, 0
}

func (w *world) summariseService(options *Options) *Summary {
	s, c := w.service, &w.service.score
	c.advance(s, w.now)
	w.totals.job(0, w.now)
	summary, seconds := w.summarise(options), (w.now - s.ScoreFrom).Seconds()
	summary.Service = &ServiceSummary{
		ScoreFrom: protocol.Duration(s.ScoreFrom), WholeEnergyKWh: summary.EnergyKWh, Step: protocol.Duration(s.Step),
		Steps: len(s.Load), Peak: s.Peak, Target: s.Target, MeanReplicas: c.replicas / seconds, Starts: c.starts,
		OverTargetPercent: 100 * c.overTarget / seconds,
	}
	summary.EnergyKWh -= c.before.energy.KWh()
	summary.IdleKWh -= c.before.idle.KWh()
	summary.OffKWh -= c.before.off.KWh()
	summary.SwitchingKWh -= c.before.switching.KWh()
	summary.Boots -= c.bootsBefore
	summary.MeanTurnaround, summary.ERP = 0, 0
	summary.OverloadPercent, summary.UnservedPercent = 100*c.overloaded/seconds, 100*c.unserved/max(c.demanded, 1e-9)
	var whole float64
	for _, h := range w.hosts {
		whole += capacityOf(&h.Facts)
	}
	for i := range loadSteps {
		summary.Service.Demand = append(summary.Service.Demand, c.demand[i]/whole)
		summary.Service.Capacity = append(summary.Service.Capacity, c.capacity[i]/whole)
	}
	return summary
}
