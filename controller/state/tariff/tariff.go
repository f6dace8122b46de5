// Package tariff says what a kilowatt hour costs and emits at any wall time.
//
// It is part of the replicated state, so it computes in integers and reads no zone database: a timetable carries its
// zone's offsets with it, and the forecast past the end of a series follows from the series alone. Apply bills energy
// by that forecast, so a change to it needs a new state.Format.
package tariff

import (
	"math"
	"math/bits"
	"time"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// Tariff is a cluster's prices and carbon intensity. Either may be unset.
type Tariff struct {
	Currency string `json:"currency,omitempty"`
	Price    Signal `json:"price,omitzero"`
	Carbon   Signal `json:"carbon,omitzero"`
}

// Of returns the signal of a quantity.
func (t *Tariff) Of(quantity protocol.Quantity) *Signal {
	if quantity == protocol.Carbon {
		return &t.Carbon
	}
	return &t.Price
}

// Index rebuilds the unexported fields, which a snapshot leaves out.
func (t *Tariff) Index() {
	t.Price.derive()
	t.Carbon.derive()
}

// Expect returns the cost and CO2 of drawing energy evenly over a span. What is unset gives zero.
func (t *Tariff) Expect(energy protocol.Joules, from, until time.Time) (protocol.Money, protocol.Grams) {
	return protocol.Money(energy.KWh() * t.Price.Mean(from, until).Float()),
		protocol.Grams(energy.KWh() * t.Carbon.Mean(from, until).Float())
}

// Rate is millionths of the currency, or of a gram, per kWh.
type Rate int64

// rateOf rounds a value per kWh.
func rateOf(value float64) Rate { return Rate(math.Round(value * 1e6)) }

// Float returns r per kWh.
func (r Rate) Float() float64 { return float64(r) / 1e6 }

// Bill is what some energy cost and emitted.
type Bill struct {
	Cost Charge `json:"cost,omitzero"`
	CO2  Charge `json:"co2,omitzero"`
}

// Plus returns the sum of b and other.
func (b Bill) Plus(other Bill) Bill {
	return Bill{Cost: b.Cost.Plus(other.Cost), CO2: b.CO2.Plus(other.CO2)}
}

// Charge is an amount of money or CO2, with the energy that it rests on.
type Charge struct {
	// Nano is in billionths of the currency, or of a gram.
	Nano int64 `json:"nano,omitempty"`
	// Rated is the energy for which there was a rate. Firm is the part of it that was metered, at a rate that was known.
	Rated protocol.Millijoules `json:"rated_mj,omitempty"`
	Firm  protocol.Millijoules `json:"firm_mj,omitempty"`
}

// Plus returns the sum of c and other.
func (c Charge) Plus(other Charge) Charge {
	return Charge{
		Nano: saturate.Add(c.Nano, other.Nano), Rated: saturate.Add(c.Rated, other.Rated),
		Firm: saturate.Add(c.Firm, other.Firm),
	}
}

// Float returns c in the currency, or in grams.
func (c Charge) Float() float64 { return float64(c.Nano) / 1e9 }

// Bill rates energy that was drawn evenly over a span. A saving may be negative.
func (t *Tariff) Bill(energy protocol.Energy, from, until time.Time) Bill {
	bill := Bill{Cost: t.Price.charge(energy, from, until), CO2: t.Carbon.charge(energy, from, until)}
	if t.Carbon.Planned(from) { // a price may be fixed by contract, but a grid's intensity never is
		bill.CO2.Firm = 0
	}
	return bill
}

func (s *Signal) charge(energy protocol.Energy, from, until time.Time) Charge {
	if !s.IsSet() {
		return Charge{}
	}
	const millijoulesPerWattHour = 3_600_000
	charge := Charge{
		Nano:  Scale(int64(energy.Total), int64(s.Mean(from, until)), millijoulesPerWattHour),
		Rated: energy.Total,
	}
	if s.Known(from, until) {
		charge.Firm = energy.Total - energy.Estimated
	}
	return charge
}

// Scale returns value * by / over, rounded to the nearest. The product cannot overflow, and the result saturates.
// over must be positive.
func Scale(value, by, over int64) int64 {
	high, low := bits.Mul64(uint64(max(value, -value)), uint64(max(by, -by)))
	low, carry := bits.Add64(low, uint64(over/2), 0)
	size := uint64(math.MaxInt64)
	high += carry
	if high < uint64(over) {
		quotient, _ := bits.Div64(high, low, uint64(over))
		size = min(size, quotient)
	}
	if (value < 0) != (by < 0) {
		return -int64(size)
	}
	return int64(size)
}
