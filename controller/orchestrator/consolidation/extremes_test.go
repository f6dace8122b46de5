package consolidation_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/orchestrator/consolidation"
	"github.com/heporcloud/hepor/protocol"
)

func oneOf[T comparable](random *rand.Rand, choices ...T) T {
	return choices[random.IntN(len(choices))]
}

func TestExtremeTasksAndHostsGiveFiniteFigures(t *testing.T) {
	longest, planned := protocol.MaxDuration.Std(), 0
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		watts := func() protocol.Watts { return oneOf[protocol.Watts](random, 0, 1e-300, 100, 100_000) }
		r := round()
		for range 3 {
			tasks := make([]consolidation.Task, oneOf(random, 0, 1, 2, 7))
			for i := range tasks {
				tasks[i] = task(1, 1, oneOf(random, 0, 1, day, longest, longest))
				tasks[i].Busy, tasks[i].Cost = random.IntN(2) == 0, oneOf[protocol.Joules](random, 0, 500, 1e15)
				tasks[i].Takes = oneOf(random, 0, time.Second, longest)
				tasks[i].Demand.Mean *= oneOf[consolidation.Work](random, 0, 1)
			}
			h, idle := host("h", tasks...), watts()
			h.Model = &protocol.PowerModel{Watts: protocol.Curve{idle, max(idle, watts())}, OffWatts: watts()}
			h.Clock, h.Drained = oneOf(random, 1, clock, math.MaxInt64), random.IntN(8) == 0
			r.Hosts = append(r.Hosts, h)
		}
		r.Route = func(*consolidation.Task, *consolidation.Host) (consolidation.Route, bool) {
			return consolidation.Route{Platform: protocol.VM, Slowdown: oneOf(random, 1e-19, 1, 1, 1e19)}, true
		}
		for _, move := range consolidation.Plan(r) {
			planned++
			if sum := float64(move.Gain) + float64(move.Saving); math.IsNaN(sum) || math.IsInf(sum, 0) {
				t.Fatalf("seed %d: a move gains %v and saves %v", seed, move.Gain, move.Saving)
			}
		}
	}
	if planned == 0 {
		t.Error("nothing was moved")
	}
}

func TestTasksOfFiftyYearsShareTheirHostsIdleWatts(t *testing.T) {
	const tasks = 7
	a, b := host("a"), host("b", fixed(task(9, 1, protocol.MaxDuration.Std())))
	for id := range protocol.AttemptID(tasks) {
		a.Tasks = append(a.Tasks, task(id, 1, protocol.MaxDuration.Std()))
	}
	moves := consolidation.Plan(round(a, b))
	var gain protocol.Watts
	for _, move := range moves {
		gain += move.Gain
	}
	if want := a.Model.Watts.Idle() - a.Model.OffWatts; len(moves) != tasks || math.Abs(float64(gain-want)) > 0.01 {
		t.Errorf("%d moves gain %v, not the %v of the emptied host", len(moves), gain, want)
	}
}
