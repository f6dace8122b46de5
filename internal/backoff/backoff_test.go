package backoff

import (
	"context"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

var policy = Policy{First: time.Second, Max: 5 * time.Second}

func TestDelaysDoubleUpToTheMaximum(t *testing.T) {
	want := []time.Duration{time.Second, 2 * time.Second, 4 * time.Second, 5 * time.Second, 5 * time.Second}
	n := 0
	for delay := range policy.Delays() {
		if delay != want[n] || policy.Delay(n) != want[n] {
			t.Errorf("delay %d is %v and %v, want %v", n, delay, policy.Delay(n), want[n])
		}
		n++
		if n == len(want) {
			break
		}
	}
	if got := (Policy{First: time.Second, Max: time.Hour, Slow: true}).Delay(2); got != 2250*time.Millisecond {
		t.Errorf("the third slow delay is %v", got)
	}
	if got := (Policy{First: time.Second, Max: math.MaxInt64}).Delay(math.MaxInt); got != math.MaxInt64 {
		t.Errorf("the delay overflowed to %v", got)
	}
}

func TestTriesWaitBetweenEachOtherAndEndWithTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 13*time.Second)
		defer cancel()
		began := time.Now()
		var seconds []float64
		for try := range policy.Tries(ctx) {
			if try != len(seconds) {
				t.Errorf("try %d has the number %d", len(seconds), try)
			}
			seconds = append(seconds, time.Since(began).Seconds())
		}
		if want := []float64{0, 1, 3, 7, 12}; !slices.Equal(seconds, want) {
			t.Errorf("tried at %v, want %v", seconds, want)
		}
		if policy.Until(ctx, func() bool { return false }) || Sleep(ctx, time.Second) {
			t.Error("a wait succeeded after its context had ended")
		}
		if !policy.Until(ctx, func() bool { return true }) {
			t.Error("the first try was not made")
		}
	})
}

func TestUntilHasNoDeadlineOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(24 * time.Hour)
		if !policy.Until(t.Context(), func() bool { return time.Now().After(end) }) {
			t.Error("it gave up")
		}
	})
}
