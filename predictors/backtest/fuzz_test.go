package backtest

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func FuzzReadLoad(f *testing.F) {
	f.Add("time,load\n2024-01-01 00:00,3\n2024-01-01 00:10,n/a\n2024-01-01 00:05,4\n", false)
	f.Add("ts;y\n0;1,5\n60;2\n180;7\n", true)
	f.Fuzz(func(t *testing.T, text string, ownStep bool) {
		series, err := ReadLoad(strings.NewReader(text), LoadOptions{Step: 5 * time.Minute, OwnStep: ownStep})
		if err != nil {
			return
		}
		v := series.Values
		if series.Step <= 0 || len(v) == 0 || len(v) > maxSteps || math.IsNaN(v[0]+v[len(v)-1]) ||
			slices.ContainsFunc(v, func(value float64) bool { return math.IsInf(value, 0) }) {
			t.Errorf("got %d steps of %v: %.100v", len(v), series.Step, v)
		}
	})
}
