package compare

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/replay"
)

func TestALossIsReportedAsPlainlyAsASaving(t *testing.T) {
	result := func(policy string, kWh float64, turnaround protocol.Duration) *Result {
		return &Result{Summary: &replay.Summary{Policy: policy, EnergyKWh: kWh, MeanTurnaround: turnaround}, Cost: kWh / 2}
	}
	var got []string
	results := []*Result{result("worse", 8000, 100), result("hepor", 6000, 90), result("better", 5000, 60)}
	for _, s := range savings(results) {
		got = append(got, s.String())
	}
	want := []string{
		"Against worse, Hepor uses 25.0% less energy (2,000 kWh, costing 1,000.00), and jobs end 10.0% sooner on average.",
		"Against better, Hepor uses 20.0% more energy (1,000 kWh, costing 500.00), and jobs end 50.0% later on average.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestVMsAreJudgedByUnservedDemandAndFirstAgainstThreshold(t *testing.T) {
	result := func(policy string, kWh float64, migrations int, unserved float64) *Result {
		summary := &replay.Summary{Policy: policy, EnergyKWh: kWh, Migrations: migrations, UnservedPercent: unserved}
		return &Result{Summary: summary, Inputs: Inputs{workload: measuredVMs}}
	}
	got := savings([]*Result{
		result("always-on", 900, 0, 0), result("threshold", 200, 9000, 0.1), result("hepor", 100, 20, 2),
	})
	const want = "Against threshold, Hepor uses 50.0% less energy (100 kWh, costing 0.00), with 20 migrations against " +
		"9,000, and 2.00% of demand unserved against 0.10%."
	if len(got) != 2 || got[0].String() != want {
		t.Errorf("got %v", got)
	}
}

func TestBudgetsInShortForm(t *testing.T) {
	f := &fleet.Fleet{Models: []fleet.Model{{Groups: []string{"rack.2"}}}}
	s, err := settings(protocol.DefaultSettings(), []string{"budget=1", "Budget=1.5kW", "budget.rack.2=700 W"}, f)
	want := []protocol.Budget{{Watts: 1500}, {Group: "rack.2", Watts: 700}}
	if err != nil || !slices.Equal(s.Budgets, want) {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestThePlottedPowerAddsUpToTheEnergy(t *testing.T) {
	for _, until := range []time.Duration{9 * time.Hour, 13 * time.Hour, 40 * time.Hour} {
		s, err := Open(&Request{Scale: 1, Seed: 1, Until: protocol.Duration(until), Tariff: Tariff{PUE: 1}})
		if err != nil {
			t.Fatal(err)
		}
		r, err := s.Run(t.Context(), replay.Policies()[0], "", nil)
		if err != nil {
			t.Fatal(err)
		}
		var area float64
		for _, watts := range r.Load {
			area += watts.Over(r.LoadStep).KWh()
		}
		if math.Abs(area/r.EnergyKWh-1) > 0.01 {
			t.Errorf("until %v the plot shows %.2f kWh of %.2f", until, area, r.EnergyKWh)
		}
	}
}
