package accounting

import (
	"math"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// total adds up energy and its bill in floating point, since a large fleet's years would overflow the integers.
type total struct {
	// Energy is in millijoules.
	energy, estimated float64
	cost, co2         chargeTotal
}

// chargeTotal is a tariff.Charge in floating point.
type chargeTotal struct{ nano, rated, firm float64 }

func totalOf(energy protocol.Energy, bill tariff.Bill) total {
	of := func(c tariff.Charge) chargeTotal {
		return chargeTotal{float64(c.Nano), float64(c.Rated), float64(c.Firm)}
	}
	return total{float64(energy.Total), float64(energy.Estimated), of(bill.Cost), of(bill.CO2)}
}

// estimatedTotal is the total of energy that no meter measured, such as a saving.
func estimatedTotal(energy protocol.Millijoules, bill tariff.Bill) total {
	return totalOf(protocol.Energy{Total: energy, Estimated: energy}, bill)
}

func (t *total) add(other total) {
	plus := func(a, b chargeTotal) chargeTotal {
		return chargeTotal{a.nano + b.nano, a.rated + b.rated, a.firm + b.firm}
	}
	*t = total{t.energy + other.energy, t.estimated + other.estimated, plus(t.cost, other.cost), plus(t.co2, other.co2)}
}

func (t *total) amounts() protocol.Amounts {
	amounts := protocol.Amounts{Energy: protocol.Joules(t.energy / 1000), Source: t.source(t.energy - t.estimated)}
	if t.cost.rated != 0 {
		amounts.Cost, amounts.CostSource = new(protocol.Money(t.cost.nano/1e9)), t.source(t.cost.firm)
		amounts.WithoutCost = t.unrated(t.cost)
	}
	if t.co2.rated != 0 {
		amounts.CO2, amounts.CO2Source = new(protocol.Grams(t.co2.nano/1e9)), t.source(t.co2.firm)
		amounts.WithoutCO2 = t.unrated(t.co2)
	}
	return amounts
}

// source says whether a total is measured or estimated, given the millijoules of it that are certain.
func (t *total) source(firm float64) protocol.EnergySource {
	energy := protocol.Millijoules(t.energy)
	return protocol.Energy{Total: energy, Estimated: energy - protocol.Millijoules(firm)}.Source()
}

// unrated returns the energy for which no rate was known. It is in whole joules, which hides the rounding of sums that
// were spread over periods.
func (t *total) unrated(c chargeTotal) protocol.Joules {
	return protocol.Joules(math.Round(max(t.energy-c.rated, 0) / 1000))
}

func chargesOf(energy protocol.Energy, bill tariff.Bill) protocol.Charges {
	return new(totalOf(energy, bill)).amounts().Charges
}
