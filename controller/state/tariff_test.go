package state

import (
	"crypto/sha256"
	"fmt"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestAPlanHoldsUntilASeriesBegins(t *testing.T) {
	s, now := New(), time.Date(2026, time.March, 2, 13, 0, 0, 0, time.UTC)
	hour := func(n int) time.Time { return now.Add(time.Duration(n) * time.Hour) }
	upload := func(from int) Entry {
		points := []protocol.RatePoint{{Time: hour(from), Value: 5}, {Time: hour(from + 1), Value: 5}}
		return Entry{Command: &ExtendTariff{Quantity: protocol.Price, Points: points}}
	}
	constant := Entry{Command: &SetTariff{Quantity: protocol.Price, Plan: protocol.RatePlan{Constant: new(1.0)}}}
	for _, outcome := range s.Apply(Batch{At: At(1, now), Entries: []Entry{constant, upload(10), upload(12)}}).Outcomes {
		if outcome.Err != nil {
			t.Fatal(outcome.Err)
		}
	}
	snapshot, err := s.Snapshot()
	if err != nil {
		t.Fatal(err)
	}
	restored, err := FromSnapshot(snapshot)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range []*State{s, restored} {
		for from, want := range map[int]float64{0: 1, 9: 3, 10: 5} {
			price := &s.Tariff.Price
			if got := price.Mean(hour(from), hour(from+2)).Float(); got != want || !price.Known(hour(from), hour(from+2)) {
				t.Errorf("two hours from hour %d cost %g, not a known %g", from, got, want)
			}
		}
	}
}

// Apply bills by the tariff's forecast, so replicas of two releases would diverge if it changed within a format.
func TestTheTariffForecastIsPartOfTheFormat(t *testing.T) {
	s, start := New(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	points := make([]protocol.RatePoint, 15*24)
	for i := range points {
		points[i] = protocol.RatePoint{Time: start.Add(time.Duration(i) * time.Hour), Value: float64(i%24*5 + i*i%37)}
	}
	accept(t, s, &ExtendTariff{Quantity: protocol.Carbon, Points: points})
	sum := sha256.New()
	for hour := range 9 * 24 {
		at := start.Add(time.Duration(len(points)+hour) * time.Hour)
		_, _ = fmt.Fprintln(sum, s.Tariff.Carbon.Mean(at, at.Add(time.Hour)))
	}
	if got := fmt.Sprintf("%.8x", sum.Sum(nil)); got != "92edd048c030f42e" {
		t.Errorf("the forecast has the digest %s", got)
	}
}
