package replay_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost/fleet"
	"github.com/heporcloud/hepor/simhost/replay"
	"github.com/heporcloud/hepor/simhost/synthetic"
)

var newYear = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// flexibleDays is nearly two days of the synthetic workload, whose jobs declare their durations.
func flexibleDays(t *testing.T, f replay.Flexibility, carbon []protocol.RatePoint) (*replay.Summary, string) {
	t.Helper()
	return flexibleUntil(t, 42*time.Hour, f, carbon)
}

func flexibleUntil(t *testing.T, until time.Duration, f replay.Flexibility, carbon []protocol.RatePoint,
) (*replay.Summary, string) {
	t.Helper()
	hosts, err := fleet.Lab().Hosts(1)
	if err != nil {
		t.Fatal(err)
	}
	var runs strings.Builder
	f.Declared = true
	summary, err := replay.Run(t.Context(), replay.Options{
		Fleet: fleet.Lab(), Scale: 2, Trace: synthetic.Workload(1, hosts), Until: until, Flexibility: f,
		Carbon: carbon, Start: newYear, Runs: &runs,
	})
	if err != nil {
		t.Fatal(err)
	}
	return summary, runs.String()
}

// sunny is a grid that is cleanest at noon, from two weeks before the replay on.
func sunny() (points []protocol.RatePoint) {
	for hour := -14 * 24; hour < 10*24; hour++ {
		points = append(points, protocol.RatePoint{
			Time: newYear.Add(time.Duration(hour) * time.Hour), Value: 300 + 200*math.Cos(float64(hour)*math.Pi/12),
		})
	}
	return points
}

func TestFlexibleJobsSaveAndStartWithinTheirWindow(t *testing.T) {
	const window = protocol.Duration(12 * time.Hour)
	base, _ := flexibleDays(t, replay.Flexibility{}, sunny())
	delayed, _ := flexibleDays(t, replay.Flexibility{Window: window}, sunny())
	best, _ := flexibleDays(t, replay.Flexibility{Window: window, Contract: protocol.ContractBest, Serial: 0.2}, sunny())
	clean, _ := flexibleDays(t, replay.Flexibility{Window: window, Minimise: protocol.LeastCarbon}, sunny())
	for _, r := range []*replay.Summary{delayed, best, clean} {
		if c := r.Contracts; c.Late > 0 || r.MaxWait > window || c.Now+c.Delayed+c.Resized != base.Jobs {
			t.Errorf("the longest wait is %v, under %+v", r.MaxWait, c)
		}
	}
	busy := func(r *replay.Summary) float64 { return r.EnergyKWh - r.OffKWh }
	if delayed.Contracts.Resized > 0 || busy(delayed) >= busy(base) || busy(best) >= busy(delayed) {
		t.Errorf("awake hosts drew %.1f kWh, %.1f with delays and %.1f resized", busy(base), busy(delayed), busy(best))
	}
	if clean.CO2.Jobs >= delayed.CO2.Jobs || clean.CO2.Jobs >= base.CO2.Jobs {
		t.Errorf("jobs emitted %.1f kg, %.1f for energy and %.1f for carbon", base.CO2.Jobs, delayed.CO2.Jobs, clean.CO2.Jobs)
	}
}

// The other grid is suddenly clean from 13:00, so an engine that knew would keep the morning's jobs from noon.
func TestTheEngineSeesOnlyThePastOfASeries(t *testing.T) {
	const change = 12*time.Hour + 59*time.Minute
	other := sunny()
	for i := range other {
		if other[i].Time.After(newYear.Add(change)) {
			other[i].Value = 1
		}
	}
	f := replay.Flexibility{Window: protocol.Duration(6 * time.Hour), Minimise: protocol.LeastCarbon}
	_, runs := flexibleUntil(t, change+time.Hour, f, sunny())
	_, otherRuns := flexibleUntil(t, change+time.Hour, f, other)
	if runs == otherRuns {
		t.Fatal("the series made no difference at all")
	}
	begun := func(runs string) (rows []string) {
		for row := range strings.Lines(runs) {
			if start, err := time.ParseDuration(strings.Split(row, ",")[3] + "s"); err == nil && start <= change {
				rows = append(rows, row)
			}
		}
		slices.Sort(rows)
		return rows
	}
	if rows, otherRows := begun(runs), begun(otherRuns); len(rows) < 100 || !slices.Equal(rows, otherRows) {
		t.Errorf("the future changed the %d stays that began before it from\n%s\nto\n%s", len(rows), rows, otherRows)
	}
}

func TestAConstantIntensityGivesTheEnergyTimesIt(t *testing.T) {
	flat := []protocol.RatePoint{{Time: newYear, Value: 500}, {Time: newYear.AddDate(0, 1, 0), Value: 500}}
	r, _ := flexibleDays(t, replay.Flexibility{}, flat)
	running := r.EnergyKWh - r.IdleKWh - r.OffKWh - r.SwitchingKWh
	if math.Abs(r.CO2.Fleet-r.EnergyKWh/2) > 1e-6 || math.Abs(r.CO2.Jobs-running/2) > 1e-6 {
		t.Errorf("%f kWh, %f of them running jobs, gave %+v", r.EnergyKWh, running, r.CO2)
	}
}
