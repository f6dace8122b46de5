package protocol

import (
	"math"
	"testing"
	"time"
)

func TestACurveIsStraightBetweenItsPoints(t *testing.T) {
	for load, want := range map[float64]Watts{-1: 40, 0: 40, 0.25: 70, 0.5: 100, 0.75: 110, 1: 120, 2: 120} {
		if got := (Curve{40, 100, 120}).At(load); got != want {
			t.Errorf("at %g: %v, want %v", load, got, want)
		}
	}
	for _, bad := range []Curve{nil, {60}, {200, 60}, {-1, 60}, {60, Watts(math.NaN())}, make(Curve, 102)} {
		if bad.Validate() == nil {
			t.Errorf("%v is accepted", bad)
		}
	}
}

func TestIntegerEnergyDoesNotOverflowInYears(t *testing.T) {
	const decade = 10 * 365 * 24 * time.Hour
	if got := maxWatts.Milli().Over(decade + time.Second/2); got != 100_000_000*315_360_000+50_000_000 {
		t.Errorf("got %d mJ", got)
	}
}

func TestEnergyIsMeasuredOnlyIfAMeterSawNearlyAll(t *testing.T) {
	for energy, want := range map[Energy]EnergySource{{}: Estimated, {100, 5}: Measured, {100, 6}: Estimated} {
		if got := energy.Source(); got != want {
			t.Errorf("%+v is %s", energy, got)
		}
	}
	if gained := (Energy{50, 50}).Since(Energy{80, 0}); gained != (Energy{}) {
		t.Errorf("a counter that fell gained %+v", gained)
	}
}

func TestHolds(t *testing.T) {
	host := Resources{CPU: 8 * Core, Memory: 10 * GiB, GPUs: 3}
	for each, want := range map[Resources]int{
		{CPU: Core}: 8, {CPU: Core, Memory: 4 * GiB}: 2, {CPU: 300, Memory: GiB / 8}: 26, {CPU: 9 * Core}: 0,
		{CPU: Core, GPUs: 2}: 1, {CPU: Core, FPGAs: 1}: 0,
	} {
		if got := host.Holds(each); got != want {
			t.Errorf("it holds %d of %v, want %d", got, each, want)
		}
	}
}
