package state

import (
	"time"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

// HostBills is the cost and CO2 of a host's energy and savings, each at the rates of its time.
type HostBills struct {
	Bill        tariff.Bill `json:"bill,omitzero"`
	SavedBill   tariff.Bill `json:"saved_bill,omitzero"`
	AdvisedBill tariff.Bill `json:"advised_bill,omitzero"`
	// IntervalStart is the start of the interval that was settled last.
	IntervalStart Time `json:"opened,omitempty"`
}

// Stretch is a record of a host's interval between two settlements of its account.
type Stretch struct {
	// At is its end.
	At   Moment
	Span time.Duration
	Host protocol.HostName
	On   bool
	// Reserved is the mean over the interval, and Cores the host's capacity.
	Reserved, Cores protocol.CPU
	// Saved is as in HostEnergy.
	Saved     protocol.Millijoules
	SavedBill tariff.Bill
}

// bill prices energy that was drawn over a span that ends now.
func (s *State) bill(amount protocol.Energy, span time.Duration) tariff.Bill {
	if !s.Tariff.Price.IsSet() && !s.Tariff.Carbon.IsSet() {
		return tariff.Bill{}
	}
	now := s.Clock.Wall()
	return s.Tariff.Bill(amount, now.Add(-span), now)
}

// recordStretch records the interval that has just been settled.
func (s *State) recordStretch(host *Host, span time.Duration) {
	if span <= 0 {
		return
	}
	host.Energy.IntervalStart = s.Clock.Time.Add(-span)
	var held int64 // in millicore milliseconds
	for _, attempt := range host.attempts {
		held += int64(attempt.Reserved.CPU) * min(span, s.Clock.Time.Sub(attempt.Placed.Time)).Milliseconds()
	}
	s.result.Records.Stretches = append(s.result.Records.Stretches, Stretch{
		At: s.Clock, Span: span, Host: host.Name, On: host.Power == protocol.PowerOn,
		Reserved: protocol.CPU(held / max(span.Milliseconds(), 1)), Cores: host.Facts.Capacity.CPU,
	})
}

// recordSaving credits a saving to the Stretch that has just been recorded.
func (s *State) recordSaving(host *Host, amount protocol.Millijoules) {
	stretch := &s.result.Records.Stretches[len(s.result.Records.Stretches)-1]
	stretch.Saved, stretch.SavedBill = amount, s.bill(estimate(amount), stretch.Span)
	host.Energy.Saved = saturate.Add(host.Energy.Saved, amount)
	host.Energy.SavedBill = host.Energy.SavedBill.Plus(stretch.SavedBill)
}

// recordEnergy prices an entry over the host's latest interval, or the part of it after since, and records it.
func (s *State) recordEnergy(host *Host, since Time, entry EnergyEntry) tariff.Bill {
	account := &host.Energy
	start := account.Settled
	if start == s.Clock.Time {
		start = account.IntervalStart
	}
	entry.At, entry.Host, entry.Span = s.Clock, host.Name, s.Clock.Time.Sub(max(start, since))
	entry.Bill = s.bill(entry.Energy, entry.Span)
	account.Bill = account.Bill.Plus(entry.Bill)
	s.result.Records.Energy = append(s.result.Records.Energy, entry)
	return entry.Bill
}
