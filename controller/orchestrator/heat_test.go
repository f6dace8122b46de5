package orchestrator

import (
	"math"
	"testing"

	"github.com/heporcloud/hepor/protocol"
)

func TestHeat(t *testing.T) {
	for name, test := range map[string]struct {
		sensors []protocol.Temperature
		fans    []float64
		want    float64
	}{
		"nothing to read":           {want: 0},
		"cool":                      {sensors: []protocol.Temperature{{Reading: 40, Critical: 90}}, want: 0},
		"the hottest sensor counts": {sensors: []protocol.Temperature{{Reading: 70}, {Reading: 80}}, want: 0.5},
		"an inlet has a short span": {sensors: []protocol.Temperature{{Reading: 25, Critical: 40}}, want: 0.25},
		"past the limit":            {sensors: []protocol.Temperature{{Reading: 120}}, want: 1},
		"fast fans add":             {sensors: []protocol.Temperature{{Reading: 70}}, fans: []float64{1, 1}, want: 0.5},
		"slow fans take nothing":    {sensors: []protocol.Temperature{{Reading: 80}}, fans: []float64{0.1}, want: 0.5},
	} {
		if got := Heat(test.sensors, test.fans); math.Abs(float64(got)-test.want) > 1e-9 {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
