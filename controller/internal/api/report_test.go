package api

import (
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

var reportRoutes = []string{"GET /metrics", "GET /v1/report", "GET /v1/savings", "GET /v1/tariff", "GET /v1/usage"}

// A fakeCore has no sums of energy. The package accounting tests those.

func (*fakeCore) Energy(query core.EnergyQuery, _ func(state.EnergyEntry)) (core.Period, error) {
	return query.Period, nil
}

func (*fakeCore) Usage(protocol.HostName, core.Period, func(core.Usage)) error { return nil }

func (*fakeCore) JobNames([]protocol.JobID) (map[protocol.JobID]string, error) { return nil, nil }

func TestTariffIsSetByAdministrators(t *testing.T) {
	l := newTestCluster(t)
	ctx, ada := t.Context(), l.user("ada")
	constant := protocol.PlanRequest{RatePlan: protocol.RatePlan{Constant: new(0.3)}, Currency: "EUR"}
	l.refused(ada.SetTariff(ctx, protocol.Price, constant), protocol.Forbidden, "admin")
	for body, words := range map[string]string{
		`{}`: "needs a constant", `{"constant": 1e9}`: "not between", `{"constant": 1, "currency": "=1"}`: "not a code",
		`{"constant": 1, "time_zone": "Local"}`:        "is unknown",
		`{"timetable": [{"when": "mon", "value": 1}]}`: "no value for",
	} {
		l.refused(failure(l.first.raw(l.adminToken, "PUT", "/v1/tariff/price", body)), protocol.Invalid, words)
	}
	must(l.first.raw(l.adminToken, "PUT", "/v1/tariff/price", `{"constant": 0.2, "currency": "EUR",
		"time_zone": "Asia/Tokyo", "timetable": [{"when": "09:00-10:00", "value": 0.4}]}`))
	midnight := time.Now().UTC().Truncate(24 * time.Hour)
	l.ok(l.admin.ExtendTariff(ctx, protocol.Carbon, protocol.SeriesRequest{
		CSV: "time;CO2 (kg/kWh)\n" + midnight.Format(time.DateOnly) + ";0,25\n",
	}))
	got := must(ada.Tariff(ctx, midnight, 2))
	if price, carbon := got.Price.Hours, got.Carbon.Hours; price[0].Value != 0.4 || price[1].Value != 0.2 ||
		carbon[0].Value != 250 || carbon[0].Forecast || !carbon[1].Forecast || got.Currency != "EUR" {
		t.Errorf("the prices are %+v, and the intensities %+v", price, carbon)
	}
	l.ok(l.admin.RemoveTariff(ctx, protocol.Price))
	if got := must(ada.Tariff(ctx, midnight, 1)); got.Price != nil || got.Carbon == nil {
		t.Errorf("after a removal the tariff is %+v", got)
	}
}

func TestReportsTakeTheirQueryAndRefuseBadOnes(t *testing.T) {
	l := newTestCluster(t)
	until := time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	from := until.Add(-time.Hour)
	report := must(l.admin.Report(t.Context(), client.ReportQuery{By: protocol.ByHost, From: from, Until: until}))
	if report.By != protocol.ByHost || !report.From.Equal(from) || !report.Until.Equal(until) {
		t.Errorf("got %+v", report)
	}
	l.refused(failure(l.admin.Report(t.Context(), client.ReportQuery{From: until, Until: from})), protocol.Invalid,
		"must start before it ends")
	l.refused(failure(l.admin.Usage(t.Context(), "h3", from, until)), protocol.NotFound, "no host")
}
