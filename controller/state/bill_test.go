package state

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

func TestEnergyIsRatedAtTheTimeWhenItWasDrawn(t *testing.T) {
	const kWh = 3_600_000_000
	s := oneHost(t)
	began := s.Clock.Add(time.Minute)
	at := func(hours int, commands ...Command) {
		s.Clock = began.Add(time.Duration(hours)*time.Hour - time.Second)
		batch := Batch{At: s.Clock.Add(time.Second)}
		for _, command := range commands {
			batch.Entries = append(batch.Entries, Entry{Command: command})
		}
		for _, outcome := range s.Apply(batch).Outcomes {
			if outcome.Err != nil {
				t.Fatal(outcome.Err)
			}
		}
	}
	drawn := func(idle, task protocol.Millijoules) *Progress {
		return &Progress{Host: "a", Boot: "first", Idle: protocol.Energy{Total: idle}, Attempts: []wire.AttemptReport{
			{ID: 1, Started: true, Energy: protocol.Energy{Total: task}},
		}}
	}
	var prices []protocol.RatePoint
	for hour, price := range []float64{100, 1, 3, -2} {
		prices = append(prices, protocol.RatePoint{Time: began.Add(time.Duration(hour) * time.Hour).Wall(), Value: price})
	}
	at(0, drawn(0, 0), &ExtendTariff{Quantity: protocol.Price, Points: prices, Currency: "EUR"})
	at(1, placement(1, 1, 1))
	// One report covers three hours. The task ran in the last two, and the host is taken to have idled in all.
	at(3, drawn(3*kWh, 2*kWh))
	job := s.Jobs[1]
	if cost := job.Bill.Cost; cost.Float() != 1+3 || cost.Firm != 2*kWh || job.Bill.CO2.Rated != 0 {
		t.Errorf("the job's bill is %+v", job.Bill)
	}
	if cost := s.Host("a").Energy.Bill.Cost.Float(); cost < 107.999 || cost > 108 {
		t.Errorf("the host cost %v, want 104 idle and 4 for the task", cost)
	}

	snapshot, err := s.Snapshot()
	if err == nil {
		s, err = FromSnapshot(snapshot)
	}
	if err != nil {
		t.Fatal(err)
	}
	at(4, drawn(3*kWh, 3*kWh), &SetTariff{Quantity: protocol.Carbon, Plan: protocol.RatePlan{Constant: new(400.0)}})
	at(5, drawn(3*kWh, 4*kWh))
	// The fifth hour is past the series, and only it had a carbon intensity.
	if bill := s.Jobs[1].Bill; bill.Cost.Float() != 4-2-2 || bill.Cost.Rated != 4*kWh || bill.Cost.Firm != 3*kWh ||
		bill.CO2.Float() != 400 || bill.CO2.Rated != kWh || bill.CO2.Firm != 0 {
		t.Errorf("the job's bill is %+v", bill)
	}
}

func TestSwitchingNeverCountsAsASaving(t *testing.T) {
	model := protocol.PowerModel{OffWatts: 5, Boot: protocol.Transition{Time: protocol.Duration(time.Minute)}}
	if cost := SwitchingCost(&model); cost != 0 {
		t.Errorf("a boot that draws less than being off costs %v, want nothing", cost.Joules())
	}
}
