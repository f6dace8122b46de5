package api

import (
	"math"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// tally adds up energy and its bill in floating point, since a large fleet's years would overflow the integers.
type tally struct {
	// Energy is in millijoules.
	energy, estimated float64
	cost, co2         charged
}

// charged is a tariff.Charge.
type charged struct{ nano, rated, firm float64 }

func tallyOf(energy protocol.Energy, bill tariff.Bill) tally {
	of := func(c tariff.Charge) charged { return charged{float64(c.Nano), float64(c.Rated), float64(c.Firm)} }
	return tally{float64(energy.Total), float64(energy.Estimated), of(bill.Cost), of(bill.CO2)}
}

// saving is never metered, for nothing ran beside it to compare.
func saving(energy protocol.Millijoules, bill tariff.Bill) tally {
	return tallyOf(protocol.Energy{Total: energy, Estimated: energy}, bill)
}

func (t *tally) add(other tally) {
	plus := func(a, b charged) charged { return charged{a.nano + b.nano, a.rated + b.rated, a.firm + b.firm} }
	*t = tally{t.energy + other.energy, t.estimated + other.estimated, plus(t.cost, other.cost), plus(t.co2, other.co2)}
}

func (t *tally) amounts() protocol.Amounts {
	amounts := protocol.Amounts{Energy: protocol.Joules(t.energy / 1000), Source: t.source(t.energy - t.estimated)}
	if t.cost.rated != 0 {
		amounts.Cost, amounts.CostSource = new(protocol.Money(t.cost.nano/1e9)), t.source(t.cost.firm)
		amounts.WithoutCost = t.without(t.cost)
	}
	if t.co2.rated != 0 {
		amounts.CO2, amounts.CO2Source = new(protocol.Grams(t.co2.nano/1e9)), t.source(t.co2.firm)
		amounts.WithoutCO2 = t.without(t.co2)
	}
	return amounts
}

func (t *tally) source(firm float64) protocol.EnergySource {
	total := protocol.Millijoules(t.energy)
	return protocol.Energy{Total: total, Estimated: total - protocol.Millijoules(firm)}.Source()
}

// without is in whole joules, which hides the rounding of sums that were spread over periods.
func (t *tally) without(c charged) protocol.Joules {
	return protocol.Joules(math.Round(max(t.energy-c.rated, 0) / 1000))
}

func chargesOf(energy protocol.Energy, bill tariff.Bill) protocol.Charges {
	return new(tallyOf(energy, bill)).amounts().Charges
}
