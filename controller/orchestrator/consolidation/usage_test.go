package consolidation_test

import (
	"math"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
)

func TestOnlyUnmeasuredAndDailyUseCountsInFull(t *testing.T) {
	const size, step = 1000, 5 * time.Minute
	wave := func(period time.Duration) func(time.Duration) float64 {
		return func(at time.Duration) float64 { return 300 + 250*math.Sin(2*math.Pi*at.Hours()/period.Hours()) }
	}
	for _, c := range []struct {
		name    string
		watched time.Duration
		use     func(time.Duration) float64
		inFull  bool
	}{
		{"unmeasured", 0, nil, true},
		{"a daily wave", 3 * day, wave(day), true},
		{"office hours", 3 * day, func(at time.Duration) float64 {
			if hour := (at % day).Hours(); hour >= 9 && hour < 17 {
				return 600
			}
			return 50
		}, true},
		{"steady", 3 * day, func(time.Duration) float64 { return 300 }, false},
		{"a trend", 3 * day, func(at time.Duration) float64 { return 8 * at.Hours() }, false},
		{"a wave of four hours", 3 * day, wave(4 * time.Hour), false},
	} {
		var usage consolidation.Usage
		for at := time.Duration(0); at < c.watched; at += step {
			usage.Add(consolidation.Work(c.use(at)), size, step)
		}
		if demand := usage.Demand(size); (demand.Mean == size) != c.inFull {
			t.Errorf("%s: the demand is %+v", c.name, demand)
		}
	}
}

func TestUnsteadyUseHasTheLargerVariance(t *testing.T) {
	var steady, unsteady consolidation.Usage
	for i := range 200 {
		steady.Add(300, 1000, 5*time.Minute)
		unsteady.Add(consolidation.Work(100+400*(i%2)), 1000, 5*time.Minute)
	}
	calm, wild := steady.Demand(1000), unsteady.Demand(1000)
	if calm.Mean != 300 || math.Abs(float64(wild.Mean)-300) > 100 || wild.Variance < 4*calm.Variance {
		t.Errorf("steady use gave %+v, and unsteady use %+v", calm, wild)
	}
}
