package compare

import (
	"fmt"
	"math"
	"slices"
)

// Saving is how Hepor's own policy did against another. Its amounts are negative where it did worse.
type Saving struct {
	Against       string  `json:"against"`
	EnergyKWh     float64 `json:"energy_kwh"`
	EnergyPercent float64 `json:"energy_percent"`
	Cost          float64 `json:"cost"`
	// TurnaroundPercent is how much shorter the mean turnaround is.
	TurnaroundPercent float64 `json:"turnaround_percent"`

	own, other *Result
}

func savings(results []*Result) []Saving {
	at := slices.IndexFunc(results, func(r *Result) bool { return r.Policy == ownPolicy })
	all := []Saving{}
	for i, other := range results {
		if at < 0 || i == at {
			continue
		}
		own, place := results[at], len(all)
		if own.workload != batchJobs && other.Policy == baselines[own.workload] {
			place = 0
		}
		all = slices.Insert(all, place, Saving{
			Against: other.Policy, EnergyKWh: other.EnergyKWh - own.EnergyKWh, Cost: other.Cost - own.Cost,
			EnergyPercent:     percentBelow(own.EnergyKWh, other.EnergyKWh),
			TurnaroundPercent: percentBelow(float64(own.MeanTurnaround), float64(other.MeanTurnaround)),
			own:               own, other: other,
		})
	}
	return all
}

func percentBelow(value, base float64) float64 {
	if base == 0 {
		return 0
	}
	return 100 * (base - value) / base
}

// negligible is the percentage that rounds to 0.0.
const negligible = 0.05

// String describes the saving, or the loss, in a sentence. A VM lives for a fixed time, so what it can lose is CPU.
func (s Saving) String() string {
	energy := "uses the same energy"
	if math.Abs(s.EnergyPercent) >= negligible {
		energy = fmt.Sprintf("uses %.1f%% %s energy (%s kWh, costing %s)", math.Abs(s.EnergyPercent),
			bySign(s.EnergyPercent, "less", "more"), amount(math.Abs(s.EnergyKWh)), money(math.Abs(s.Cost)))
	}
	if s.own.workload == serviceLoad {
		return s.describeService(energy)
	}
	if s.own.workload == measuredVMs {
		return grouped.Sprintf("Against %s, Hepor %s, with %d migrations against %d, and %.2f%% of demand unserved "+
			"against %.2f%%.", s.Against, energy, s.own.Migrations, s.other.Migrations, s.own.UnservedPercent,
			s.other.UnservedPercent)
	}
	speed := "as soon"
	if math.Abs(s.TurnaroundPercent) >= negligible {
		speed = fmt.Sprintf("%.1f%% %s", math.Abs(s.TurnaroundPercent), bySign(s.TurnaroundPercent, "sooner", "later"))
	}
	return fmt.Sprintf("Against %s, Hepor %s, and jobs end %s on average.", s.Against, energy, speed)
}

func bySign(value float64, positive, negative string) string {
	if value > 0 {
		return positive
	}
	return negative
}
