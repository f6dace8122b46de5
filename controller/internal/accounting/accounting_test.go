package accounting

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/controller/state/tariff"
	"github.com/heporcloud/hepor/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixedCluster is a Cluster and its core.View. Nothing has been heard from its hosts.
type fixedCluster struct {
	state *state.State
	now   state.Moment
}

func (c fixedCluster) State() *state.State            { return c.state }
func (c fixedCluster) Now() state.Moment              { return c.now }
func (fixedCluster) Engine() core.Engine              { return nil }
func (fixedCluster) Live(protocol.HostName) core.Live { return core.Live{} }

func (c fixedCluster) Read(_ context.Context, read func(core.View)) error {
	read(c)
	return nil
}

// withAnHour returns a Reporter with an hour of history, in which h1 draws 100 W for three jobs and h2 mostly sleeps.
func withAnHour(t *testing.T) (r Reporter, from, until time.Time) {
	past := must(history.Open(filepath.Join(t.TempDir(), "history.db")))
	t.Cleanup(func() { check(t, past.Close()) })
	r = Reporter{Cluster: fixedCluster{state.New(), state.At(0, time.Now())}, History: past}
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
	check(t, past.Add(1, state.Records{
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
	return r, from, until
}

func TestReportsDivideTheWhole(t *testing.T) {
	r, from, until := withAnHour(t)
	for want, query := range map[string]ReportQuery{
		"ada 60, bob 30, idle 10, off 8~, switching 2~, total 110~":      {By: protocol.ByUser},
		"train 50, others 40, idle 10, off 8~, switching 2~, total 110~": {By: protocol.ByJob, Limit: 1},
		"h1 100, h2 10~, total 110~":                                     {By: protocol.ByHost},
		"h1 60, total 60":                                                {By: protocol.ByHost, User: "ada"},

		"h1 25, h2 2.5~, total 27.5~": {By: protocol.ByHost, From: from.Add(47 * time.Minute)},
	} {
		query.Until = until
		report := must(r.Report(t.Context(), query))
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
	if saved := must(r.Report(t.Context(), ReportQuery{})).Saved; saved.Energy != 40*3600 {
		t.Errorf("saved %+v", saved)
	}
}

func TestUsageGivesMeansAtAnyStep(t *testing.T) {
	r, from, until := withAnHour(t)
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
		if got := must(r.Usage(t.Context(), test.host, test.from, until)).Points; len(got) != test.points ||
			got[0] != test.first {
			t.Errorf("%+v gave %+v", test, got)
		}
	}
	if _, err := r.Usage(t.Context(), "h3", from, until); !errors.Is(err, ErrUnknownHost) {
		t.Errorf("for an unknown host: %v", err)
	}
}

func TestTheSavingOfASleepShowsAsItWillBeSettled(t *testing.T) {
	st := state.New()
	apply := func(at state.Moment, commands ...state.Command) {
		for _, command := range commands {
			st.Apply(state.Batch{At: at, Entries: []state.Entry{{Command: command}}})
		}
	}
	model := protocol.PowerModel{Watts: protocol.Curve{60, 100}, OffWatts: 10}
	apply(state.Moment{},
		&state.Configure{Host: "h", Config: protocol.HostConfig{Model: model}},
		&state.Describe{Host: "h", Facts: protocol.HostFacts{Capacity: protocol.Resources{CPU: protocol.Core}}},
		&state.Observe{Host: "h", Power: protocol.PowerOff})
	later := state.Moment{}.Add(time.Hour)
	shown := EnergyUse(HostEnergy(st.Host("h"), later))
	if savings := Savings(fixedCluster{st, later}); savings.Saved.Energy != 50*3600 || savings.Used.Energy != 10*3600 {
		t.Errorf("before the settlement the savings are %+v", savings)
	}
	apply(later, &state.Settle{})
	if settled := EnergyUse(st.Host("h").Energy); shown != settled || shown.Saved != 50*3600 {
		t.Errorf("an hour at 10 W in place of 60 shows as %+v, and is settled as %+v", shown, settled)
	}
}
