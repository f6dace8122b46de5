package loop

import (
	"slices"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestLoadIsToldEveryFiveMinutesAndWhenItJumps(t *testing.T) {
	type reported struct {
		second int
		mean   protocol.CPU
	}
	var l load
	var got []reported
	stats := []protocol.AttemptStats{{ID: 7, CPU: protocol.Core / 4, CPUTime: protocol.Duration(time.Hour)}}
	for second := 0; second <= 800; second += 10 {
		if second == 400 {
			stats[0].CPU = 2 * protocol.Core
		}
		stats[0].CPUTime += protocol.Duration(stats[0].CPU.Cores() * float64(10*time.Second))
		for _, use := range l.sample(stats, 4*protocol.Core, time.Unix(int64(second), 0)) {
			got = append(got, reported{second, use.CPU})
		}
	}
	// At 400 s the mean is of 90 s at a quarter of a core and 10 s at two.
	want := []reported{
		{300, protocol.Core / 4}, {400, protocol.Core * 425 / 1000}, {410, 2 * protocol.Core}, {710, 2 * protocol.Core},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
