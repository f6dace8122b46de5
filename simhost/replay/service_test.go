package replay

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/simhost/fleet"
)

// serve replays hourly loads, of which the highest fills four fifths of the fleet.
func serve(t *testing.T, policy string, f *fleet.Fleet, scoreFrom time.Duration, hourly ...float64) (*Summary, string) {
	t.Helper()
	policies := ServicePolicies()
	var runs strings.Builder
	summary, err := Run(t.Context(), Options{
		Fleet: f, Service: &Service{Load: hourly, Step: time.Hour, ScoreFrom: scoreFrom}, Runs: &runs,
		Policy: policies[slices.IndexFunc(policies, func(p Policy) bool { return p.Name == policy })],
	})
	if err != nil {
		t.Fatal(err)
	}
	return summary, runs.String()
}

func TestAServicesBaselinesAreThoseOfArithmetic(t *testing.T) {
	// Each host draws 100 to 200 W, 10 W when off, and takes 100 s at 150 W to boot and 10 s at 50 W to stop. In the
	// three scored hours the load would fill 0.4, 1.6 and 0.4 of one.
	const hour, dynamic = 3600, 100 * 2.4 * 3600
	second := func(on float64) float64 { return 100*150 + on*100 + 10*50 + (3*hour-110-on)*10 }
	for policy, want := range map[string]struct{ joules, unserved float64 }{
		"static": {2*3*hour*100 + dynamic, 0},
		// It wakes the host at the last whole minute that is early enough.
		"oracle": {3*hour*100 + second(hour+20) + dynamic, 0},
		// It answers the rise after a minute, and the fall a quarter of an hour later.
		"reactive": {3*hour*100 + second(hour-160+15*60) + dynamic - 100*0.6*160, 100 * 0.6 * 160 / (2.4 * hour)},
	} {
		got, runs := serve(t, policy, fleetOf("name: a, count: 2"), time.Hour, 1, 1, 4, 1)
		// A host's load is kept in whole millicores.
		if math.Abs(got.EnergyKWh*3.6e6-want.joules) > 100 || math.Abs(got.UnservedPercent-want.unserved) > 1e-6 {
			t.Errorf("%s: %.0f J and %.4f%% unserved, want %v\n%s", policy, got.EnergyKWh*3.6e6, got.UnservedPercent, want, runs)
		}
	}
}

// days repeats one with a load of 1 by night, and of 40 from 9:00 to 17:00.
func days(count int) []float64 {
	day := slices.Concat(slices.Repeat([]float64{1}, 9), slices.Repeat([]float64{40}, 8), slices.Repeat([]float64{1}, 7))
	return slices.Repeat(day, count)
}

func serverAndBoard() *fleet.Fleet {
	return fleetOf("name: x86, cores: 32, boot: {time: 10m, watts: 150}",
		"name: arm, cores: 4, watts: [5, 30], off_watts: 1")
}

func TestAServiceSpendsTheNightOnTheBoardAndTheServerIsAwakeForTheMorning(t *testing.T) {
	const lastDay = 3 * 24 * time.Hour
	own, runs := serve(t, hepor, serverAndBoard(), lastDay, days(4)...)
	reactive, _ := serve(t, "reactive", serverAndBoard(), lastDay, days(4)...)
	oracle, _ := serve(t, "oracle", serverAndBoard(), lastDay, days(4)...)
	if own.UnservedPercent > 0 || reactive.UnservedPercent < 1 || own.EnergyKWh > 1.05*oracle.EnergyKWh {
		t.Errorf("%.2f%% unserved against %.2f%%, and %.2f kWh against %.2f\n%s", own.UnservedPercent,
			reactive.UnservedPercent, own.EnergyKWh, oracle.EnergyKWh, runs)
	}
	last := runs[strings.LastIndex(runs, "service,"):]
	if !strings.Contains(last, "arm-1") || own.Service.MeanReplicas > 1.4 {
		t.Errorf("it has %.2f replicas on average, and the last is %s", own.Service.MeanReplicas, last)
	}
}

func TestAServiceIsScaledWithoutAPeekAtItsLoad(t *testing.T) {
	changed := days(2)
	for i := 30; i < len(changed); i++ {
		changed[i] = 20
	}
	for policy, peeks := range map[string]bool{hepor: false, "reactive": false, "oracle": true} {
		var powers [2]string
		for i, load := range [][]float64{days(2), changed} {
			var power strings.Builder
			policies := ServicePolicies()
			_, err := Run(t.Context(), Options{
				Fleet: serverAndBoard(), Service: &Service{Load: load, Step: time.Hour}, Power: &power,
				Policy: policies[slices.IndexFunc(policies, func(p Policy) bool { return p.Name == policy })],
			})
			if err != nil {
				t.Fatal(err)
			}
			for row := range strings.Lines(power.String()) {
				if at, _ := time.ParseDuration(strings.Split(row, ",")[1] + "s"); at <= 30*time.Hour {
					powers[i] += row
				}
			}
		}
		if differs := powers[0] != powers[1]; differs != peeks {
			t.Errorf("%s, before the loads part:\n%s\n%s", policy, powers[0], powers[1])
		}
	}
}
