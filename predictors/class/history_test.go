package class

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// ran is a run of 100 s on two cores.
func ran(kind Kind, busyPercent int, memory protocol.Bytes, activity protocol.Activity) Run {
	return Run{Kind: kind, Cores: 2 * protocol.Core, Result: &protocol.Result{
		Runtime: protocol.Duration(100 * time.Second), PeakMemory: memory, Activity: &activity,
		CPUTime: protocol.Duration(2 * time.Duration(busyPercent) * time.Second),
	}}
}

func wantClasses(t *testing.T, h *History, want ...Class) {
	t.Helper()
	for kind, c := range want {
		if got := h.Of(Kind(kind)); got != Normal|c {
			t.Errorf("kind %d is high in %v, want %v", kind, got.High(), c.High())
		}
	}
}

func TestSchemesAreThePapers(t *testing.T) {
	for _, row := range []struct {
		scheme           protocol.ClassScheme
		high             Class
		name, complement string
	}{
		{"ci-di", Memory, "compute-intensive", "data-intensive"},
		{"ci-di", CPU | Network, "compute- and data-intensive", "normal"},
		{"16-10", CPU | Disk, "cpu-intensive", "memory-intensive"},
		{"16-10:cpu", Memory, "normal", "cpu-intensive"},
		{"16-10:memory+network", CPU | Memory | Network, "memory-network-intensive", "normal"},
		{"16-8", CPU, "cpu-intensive", "memory-disk-network-intensive"},
		{"16-8", CPU | Network, "cpu-network-intensive", "memory-disk-intensive"},
		{"none", CPU, "unknown", "unknown"},
	} {
		c := Normal | row.high
		name, complement := c.Name(row.scheme), c.Complement(row.scheme).Name(row.scheme)
		if name != row.name || complement != row.complement {
			t.Errorf("%s calls %v %s, and pairs it with %s", row.scheme, c.High(), name, complement)
		}
	}
	// The ten choices of 16-10 differ, and are all that one or two of four resources allow.
	choices := map[Class]bool{}
	for _, scheme := range protocol.ClassSchemes() {
		if set := watched(scheme); len(set.High()) == 1 || len(set.High()) == 2 {
			choices[set] = true
		}
	}
	if len(choices) != 10 {
		t.Errorf("16-10 has %d choices", len(choices))
	}
}

func TestWithoutCountersUseDecides(t *testing.T) {
	var h History
	h.Add(ran(0, 99, protocol.MiB, protocol.Activity{Disk: protocol.MiB}))
	h.Add(ran(1, 90, 4*protocol.GiB, protocol.Activity{}))
	h.Add(ran(2, 10, protocol.GiB, protocol.Activity{Disk: protocol.GiB}))
	h.Add(ran(3, 20, 2*protocol.MiB, protocol.Activity{Network: protocol.GiB}))
	h.Add(ran(4, 0, 0, protocol.Activity{}))
	wantClasses(t, &h, CPU, CPU|Memory, Memory|Disk, Network)
	if h.Of(4) != 0 {
		t.Error("a run that was not measured gave a class")
	}
}

func TestCountersOverruleUseAndOutlastHostsWithout(t *testing.T) {
	var h History
	h.Add(ran(0, 10, protocol.GiB, protocol.Activity{Instructions: 1e9, Cycles: 3e9, CacheMisses: 1e6}))
	h.Add(ran(1, 99, protocol.MiB, protocol.Activity{Instructions: 1 << 60, Cycles: 1 << 60, CacheMisses: 1 << 55}))
	for range 20 {
		h.Add(ran(0, 10, protocol.GiB, protocol.Activity{}))
	}
	wantClasses(t, &h, CPU, Memory)
}

func TestMediansMoveAndNoArraySetsThem(t *testing.T) {
	var h History
	h.Add(ran(0, 50, 0, protocol.Activity{}))
	h.Add(ran(1, 10, 0, protocol.Activity{}))
	for range 1000 {
		h.Add(ran(2, 90, 0, protocol.Activity{}))
	}
	wantClasses(t, &h, CPU, 0, CPU)
	for kind := range Kind(window) {
		h.Add(ran(100+kind, 5, 0, protocol.Activity{}))
	}
	wantClasses(t, &h, CPU, CPU, CPU)
}

// Kinds of very different lengths run with 10% of scatter, and are slowed by slope times their crowding.
func trainedWithSlope(slope float64) *History {
	h, random := &History{}, rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		run := ran(Kind(random.IntN(20)), 99, 0, protocol.Activity{})
		// Long kinds happen to be the crowded ones, which must not be taken for a slowdown.
		run.Class, run.Crowding = Normal|CPU, int64(run.Kind)*20+random.Int64N(600)
		factor := (0.9 + 0.2*random.Float64()) * (1 + slope*float64(run.Crowding)/Whole)
		run.Work = time.Duration(factor * float64(time.Minute) * float64(1+run.Kind*run.Kind))
		h.Add(run)
	}
	return h
}

func TestTheSlowdownIsLearntButNotInvented(t *testing.T) {
	// As a share of the usual runtime, which the mean crowding of a half has raised to 1.2, a slope of 0.4 is 0.33.
	h := trainedWithSlope(0.4)
	if got := h.Slowdown(Normal | CPU); math.Abs(got-0.33) > 0.05 || h.Slowdown(Normal|Disk) != 0 {
		t.Errorf("learnt %g", got)
	}
	h.ForgetSlowdowns()
	if h.Slowdown(Normal|CPU) != 0 || h.Of(0) == 0 {
		t.Error("a change of scheme must forget the slowdowns, and only those")
	}
	if got := trainedWithSlope(0).Slowdown(Normal | CPU); got != 0 {
		t.Errorf("learnt %g from scatter alone", got)
	}
}

func TestAHistoryIsBoundedAndSurvivesStorage(t *testing.T) {
	h := trainedWithSlope(0.4)
	for kind := range Kind(maxKinds) {
		h.Add(ran(100+kind, int(kind%100), protocol.MiB, protocol.Activity{}))
	}
	if len(h.kept.Kinds) > maxKinds || len(h.kept.Recent) > window || h.Of(0) != 0 || h.Of(100+maxKinds-1) == 0 {
		t.Errorf("it holds %d kinds, %d of them recent", len(h.kept.Kinds), len(h.kept.Recent))
	}
	stored, err := json.Marshal(h)
	var read History
	if err != nil || json.Unmarshal(stored, &read) != nil || !reflect.DeepEqual(&read, h) {
		t.Errorf("what was stored differs: %v", err)
	}
}
