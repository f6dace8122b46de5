package protocol

import (
	"fmt"
	"math"
	"time"
)

// Money is an amount in the currency of the cluster's tariff.
type Money float64

func (m Money) String() string { return significant(float64(m)) }

// Grams is a mass of CO2.
type Grams float64

func (g Grams) String() string {
	switch size := math.Abs(float64(g)); {
	case size >= 1e6:
		return significant(float64(g)/1e6) + " t"
	case size >= 1e3:
		return significant(float64(g)/1e3) + " kg"
	default:
		return significant(float64(g)) + " g"
	}
}

// significant gives two decimals, or as many as two digits of a small amount need.
func significant(value float64) string {
	decimals := 2
	if size := math.Abs(value); size > 0 && size < 0.1 {
		decimals = min(1-int(math.Floor(math.Log10(size))), 9)
	}
	return fmt.Sprintf("%.*f", decimals, value)
}

// Quantity is one of the two things that a tariff gives for a kilowatt hour.
type Quantity string

// The quantities.
const (
	// Price is in units of the currency per kWh. It may be negative.
	Price Quantity = "price"
	// Carbon is in grams of CO2 per kWh.
	Carbon Quantity = "carbon"
)

const maxRate = 100_000

// Check reports why value cannot be a rate of q.
func (q Quantity) Check(value float64) error {
	switch {
	case q != Price && q != Carbon:
		return Invalid.Errorf("%.40q is neither price nor carbon", string(q))
	case q == Carbon && !(value >= 0 && value <= maxRate):
		return Invalid.Errorf("a carbon intensity of %g is not between 0 and %d g/kWh", value, maxRate)
	case !(math.Abs(value) <= maxRate):
		return Invalid.Errorf("a price of %g is not between -%d and %d a kWh", value, maxRate, maxRate)
	}
	return nil
}

// RatePlan is a constant, a weekly timetable, or both. The zero value is no tariff.
type RatePlan struct {
	// Constant holds whenever no line of Timetable does.
	Constant *float64 `json:"constant,omitempty"`
	// Timetable is in the local time of TimeZone. Where its lines overlap, the later one holds.
	Timetable []WeeklyRate `json:"timetable,omitempty"`
	TimeZone  string       `json:"time_zone,omitempty"`
}

// WeeklyRate is a line of a timetable.
type WeeklyRate struct {
	When  Window  `json:"when"`
	Value float64 `json:"value"`
}

// RatePoint is a value of a series. It holds from its time until the next point's.
type RatePoint struct {
	Time  time.Time `json:"time"`
	Value float64   `json:"value"`
}
