package state

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

// SetTariff replaces the prices or the carbon intensity with a plan, or with an empty plan removes them.
type SetTariff struct {
	Quantity protocol.Quantity `json:"quantity"`
	Plan     protocol.RatePlan `json:"plan"`
	// Offsets are from tariff.OffsetsOf. Without them a timetable is in UTC.
	Offsets []tariff.Offset `json:"offsets,omitempty"`
	// Currency is unchanged if it is empty.
	Currency string `json:"currency,omitempty"`
}

// ExtendTariff adds points to a series, which takes the place of any plan from its first point on.
type ExtendTariff struct {
	Quantity protocol.Quantity    `json:"quantity"`
	Points   []protocol.RatePoint `json:"points"`
	Currency string               `json:"currency,omitempty"`
}

func (c *SetTariff) apply(s *State) *protocol.Error {
	signal, err := tariff.Planned(c.Quantity, c.Plan, c.Offsets)
	if err != nil {
		return invalid(err)
	}
	if err := s.setRates(c.Quantity, &signal, c.Currency); err != nil {
		return err
	}
	switch {
	case len(c.Plan.Timetable) > 0:
		s.audit(protocol.EventTariffSet, "", 0, "set the %s tariff to a timetable in %s", c.Quantity, c.Plan.TimeZone)
	case c.Plan.Constant != nil:
		s.audit(protocol.EventTariffSet, "", 0, "set the %s tariff to %g a kWh", c.Quantity, *c.Plan.Constant)
	default:
		s.audit(protocol.EventTariffRemoved, "", 0, "removed the %s tariff", c.Quantity)
	}
	return nil
}

func (c *ExtendTariff) apply(s *State) *protocol.Error {
	signal, err := s.Tariff.Of(c.Quantity).Extended(c.Quantity, c.Points, s.Clock.Wall())
	if err != nil {
		return invalid(err)
	}
	if s.Format() >= Format2 {
		signal = signal.After(s.Tariff.Of(c.Quantity), s.Clock.Wall())
	}
	if err := s.setRates(c.Quantity, &signal, c.Currency); err != nil {
		return err
	}
	s.audit(protocol.EventTariffExtended, "", 0,
		"uploaded the %s series from %s to %s", c.Quantity, c.Points[0].Time.UTC().Format(time.RFC3339),
		c.Points[len(c.Points)-1].Time.UTC().Format(time.RFC3339))
	return nil
}

func (s *State) setRates(quantity protocol.Quantity, signal *tariff.Signal, currency string) *protocol.Error {
	const longest = 8
	odd := func(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Sc) }
	if utf8.RuneCountInString(currency) > longest || strings.ContainsFunc(currency, odd) {
		return protocol.Invalid.Errorf("the currency %.20q is not a code or sign such as EUR or $", currency)
	}
	*s.Tariff.Of(quantity) = *signal
	if currency != "" {
		s.Tariff.Currency = currency
	}
	return nil
}
