package api

import (
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/internal/ratefile"
	"github.com/heporcloud/hepor/internal/table"
	"github.com/heporcloud/hepor/protocol"
)

// tariffHandler reads and sets prices and carbon intensities.
type tariffHandler struct {
	core core.Replica
}

func (h *tariffHandler) routes(r *router) {
	route(r, "GET /v1/tariff", protocol.RoleViewer, "reading the tariff", h.tariff)
	route(r, "PUT /v1/tariff/{quantity}", protocol.RoleAdmin, "setting the tariff", h.setTariff)
	route(r, "POST /v1/tariff/{quantity}/series", protocol.RoleAdmin, "uploading a series", h.extendTariff)
	route(r, "DELETE /v1/tariff/{quantity}", protocol.RoleAdmin, "removing the tariff",
		func(c call, in *QuantityPath) (*struct{}, error) {
			return commit(c, h.core, &state.SetTariff{Quantity: in.Quantity})
		})
}

// QuantityPath is the parameter that names a part of the tariff.
type QuantityPath struct {
	Quantity protocol.Quantity `path:"quantity" doc:"price or carbon."`
}

type quantityInput[T any] struct {
	QuantityPath
	Body T
}

type tariffInput struct {
	From  time.Time `query:"from" doc:"By default the start of this hour."`
	Hours int       `query:"hours" default:"24" minimum:"1" maximum:"744"`
}

func (h *tariffHandler) tariff(c call, in *tariffInput) (*body[protocol.Tariff], error) {
	var current tariff.Tariff
	err := h.core.Peek(c, func(st *state.State) { current = st.Tariff })
	if in.From.IsZero() {
		in.From = time.Now().Truncate(time.Hour)
	}
	return answer(protocol.Tariff{
		Currency: current.Currency, Price: showRates(&current.Price, in), Carbon: showRates(&current.Carbon, in),
	}, err)
}

func showRates(signal *tariff.Signal, in *tariffInput) *protocol.Rates {
	if !signal.IsSet() {
		return nil
	}
	now := time.Now()
	rates := &protocol.Rates{Points: len(signal.Series), Now: signal.Mean(now, now).Float()}
	if signal.Planned(now) {
		rates.RatePlan = signal.Plan
	}
	rates.From, rates.Until = signal.Extent()
	for hour := range in.Hours {
		from := in.From.UTC().Add(time.Duration(hour) * time.Hour)
		rates.Hours = append(rates.Hours, protocol.HourlyRate{
			RatePoint: protocol.RatePoint{
				Time: protocol.ClampTime(from), Value: signal.Mean(from, from.Add(time.Hour)).Float(),
			},
			Forecast: !signal.Known(from, from.Add(time.Hour)),
		})
	}
	return rates
}

func (h *tariffHandler) setTariff(c call, in *quantityInput[protocol.PlanRequest]) (*struct{}, error) {
	command := &state.SetTariff{Quantity: in.Quantity, Plan: in.Body.RatePlan, Currency: in.Body.Currency}
	plan := &command.Plan
	if plan.Constant == nil && len(plan.Timetable) == 0 {
		return nil, protocol.Invalid.Errorf("a plan needs a constant or a timetable; DELETE removes the tariff")
	}
	if plan.TimeZone == "" {
		if err := h.core.Peek(c, func(st *state.State) { plan.TimeZone = st.Settings.TimeZone }); err != nil {
			return nil, err
		}
	}
	zone, err := ratefile.Zone(plan.TimeZone)
	if err != nil {
		return nil, protocol.Invalid.Errorf("%v", err)
	}
	command.Offsets = tariff.OffsetsOf(zone, time.Now())
	if _, err := tariff.Planned(in.Quantity, *plan, command.Offsets); err != nil { // it would bloat the log for nothing
		return nil, err
	}
	if err := h.checkCurrency(c, in.Body.Currency, in.Body.Relabel); err != nil {
		return nil, err
	}
	return commit(c, h.core, command)
}

// checkCurrency refuses another currency than the tariff's unless that is meant: past costs are stored without one.
func (h *tariffHandler) checkCurrency(c call, currency string, relabel bool) error {
	var current string
	if err := h.core.Peek(c, func(st *state.State) { current = st.Tariff.Currency }); err != nil {
		return err
	}
	if relabel || currency == "" || current == "" || currency == current {
		return nil
	}
	return protocol.Conflict.Errorf("currency: costs so far are in %s, and would be shown unconverted as %.20q; "+
		"give the prices in %s, or give relabel if that label was wrong", current, currency, current)
}

func (h *tariffHandler) extendTariff(c call, in *quantityInput[protocol.SeriesRequest]) (*struct{}, error) {
	request := &in.Body
	if request.CSV != "" {
		if len(request.Points) > 0 {
			return nil, protocol.Invalid.Errorf("give either points or csv, not both")
		}
		zone, err := ratefile.Zone(request.TimeZone)
		if err == nil {
			request.Points, err = ratefile.ReadSeries(strings.NewReader(request.CSV), ratefile.Options{
				Quantity: in.Quantity, Column: request.Column, Zone: zone, DateOrder: table.Order(request.DateOrder),
			})
		}
		if err != nil {
			return nil, protocol.Invalid.Errorf("csv: %v", err)
		}
	}
	if _, err := new(tariff.Signal).Extended(in.Quantity, request.Points, time.Now()); err != nil {
		return nil, err
	}
	if err := h.checkCurrency(c, request.Currency, request.Relabel); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.ExtendTariff{
		Quantity: in.Quantity, Points: tariff.Recent(request.Points, time.Now()), Currency: request.Currency,
	})
}
