package api

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

var reportRoutes = []string{"GET /metrics", "GET /v1/report", "GET /v1/savings", "GET /v1/tariff", "GET /v1/usage"}

// A lab has no accounts until a test gives it some.

func (*member) Energy(query core.EnergyQuery, _ func(state.EnergyEntry)) (core.Period, error) {
	return query.Period, nil
}

func (*member) Usage(protocol.HostName, core.Period, func(core.Usage)) error { return nil }

func (*member) JobNames([]protocol.JobID) (map[protocol.JobID]string, error) { return nil, nil }

// accounted is a Core with real accounts.
type accounted struct {
	core.Core
	past *history.Store
}

func (a accounted) Energy(query core.EnergyQuery, visit func(state.EnergyEntry)) (core.Period, error) {
	return a.past.Energy(query, visit)
}

func (a accounted) Usage(host protocol.HostName, period core.Period, visit func(core.Usage)) error {
	return a.past.Usage(host, period, visit)
}

func (a accounted) JobNames(jobs []protocol.JobID) (map[protocol.JobID]string, error) {
	return a.past.JobNames(jobs)
}

// withAnHour gives the lab an hour of history, in which h1 draws 100 W for three jobs and h2 mostly sleeps.
func (l *lab) withAnHour() (from, until time.Time) {
	past := must(history.Open(filepath.Join(l.t.TempDir(), "history.db")))
	l.t.Cleanup(func() { l.ok(past.Close()) })
	l.first.core = accounted{Core: l.first.core, past: past}
	until = time.Now().UTC().Truncate(time.Hour).Add(-time.Hour)
	from, end := until.Add(-time.Hour), state.At(0, until)
	rates := tariff.Tariff{Price: must(tariff.Planned(protocol.Price, protocol.RatePlan{Constant: new(0.5)}, nil))}
	entry := func(host protocol.HostName, use state.Use, job protocol.JobID, owner protocol.UserName,
		watts protocol.Watts,
	) state.EnergyEntry {
		energy := protocol.Energy{Total: watts.Over(time.Hour).Milli()}
		if host == "h2" {
			energy.Estimated = energy.Total
		}
		return state.EnergyEntry{
			At: end, Span: time.Hour, Host: host, Use: use, Job: job, Owner: owner, Energy: energy,
			Bill: rates.Bill(energy, from, until),
		}
	}
	l.ok(past.Add(1, state.Records{
		Jobs: []*state.Job{{ID: 7, Ended: end, Submission: state.Submission{Spec: protocol.JobSpec{Name: "train"}}}},
		Energy: []state.EnergyEntry{
			entry("h1", state.UseTasks, 7, "ada", 50), entry("h1", state.UseTasks, 8, "bob", 30),
			entry("h1", state.UseTasks, 9, "ada", 10), entry("h1", state.UseIdle, 0, "", 10),
			entry("h2", state.UseOff, 0, "", 8), entry("h2", state.UseSwitching, 0, "", 2),
		},
		Stretches: []state.Stretch{
			{At: end, Span: time.Hour, Host: "h1", On: true, Reserved: 2000, Cores: 4000},
			{At: end, Span: time.Hour, Host: "h2", Cores: 4000, Saved: 40 * 3600_000},
		},
	}))
	return from, until
}

func TestReportsDivideTheWhole(t *testing.T) {
	l := newLab(t)
	from, until := l.withAnHour()
	for want, query := range map[string]client.ReportQuery{
		"ada 60, bob 30, idle 10, off 8~, switching 2~, total 110~":      {},
		"train 50, others 40, idle 10, off 8~, switching 2~, total 110~": {By: protocol.ByJob, Limit: 1},
		"h1 100, h2 10~, total 110~":                                     {By: protocol.ByHost},
		"h1 60, total 60":                                                {By: protocol.ByHost, User: "ada"},

		"h1 25, h2 2.5~, total 27.5~": {By: protocol.ByHost, From: from.Add(47 * time.Minute)},
	} {
		query.Until = until
		report := must(l.admin.Report(t.Context(), query))
		var rows []string
		for _, row := range append(report.Rows, protocol.ReportRow{Name: "total", Amounts: report.Total}) {
			rows = append(rows, fmt.Sprintf("%s %g%s", row.Name, float64(row.Energy)/3600,
				map[protocol.EnergySource]string{protocol.Estimated: "~"}[row.CostSource]))
			if math.Abs(float64(*row.Cost)-row.Energy.KWh()/2) > 1e-8 || row.CO2 != nil {
				t.Errorf("%+v: %s has the charges %+v", query, row.Name, row.Charges)
			}
		}
		if got := strings.Join(rows, ", "); got != want || (report.Saved == nil) != (query.User != "") {
			t.Errorf("%+v gave the watt hours %s, want %s", query, got, want)
		}
	}
	if saved := must(l.admin.Report(t.Context(), client.ReportQuery{})).Saved; saved.Energy != 40*3600 {
		t.Errorf("saved %+v", saved)
	}
	l.refused(failure(l.admin.Report(t.Context(), client.ReportQuery{From: until, Until: from})), protocol.Invalid,
		"must start before it ends")
}

func TestUsageGivesMeansAtAnyStep(t *testing.T) {
	l := newLab(t)
	from, until := l.withAnHour()
	whole := protocol.UsagePoint{Time: from, Watts: 110, TaskWatts: 90, AlwaysOn: 150, Load: 0.25, HostsOn: 1}
	for _, test := range []struct {
		host   protocol.HostName
		from   time.Time
		points int
		first  protocol.UsagePoint
	}{
		{"", from, 12, whole}, {"", from.AddDate(0, 0, -20), 1, whole},
		{"h2", from, 12, protocol.UsagePoint{Time: from, Watts: 10, AlwaysOn: 50}},
	} {
		if got := must(l.admin.Usage(t.Context(), test.host, test.from, until)).Points; len(got) != test.points ||
			got[0] != test.first {
			t.Errorf("%+v gave %+v", test, got)
		}
	}
	l.refused(failure(l.admin.Usage(t.Context(), "h3", from, until)), protocol.NotFound, "no host")
}

func TestTariffIsSetByAdministrators(t *testing.T) {
	l := newLab(t)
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
