package api

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestTheForecastKeepsTheTimeOfDayAcrossAGap(t *testing.T) {
	t.Parallel()
	start, noise := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC), rand.New(rand.NewPCG(1, 2))
	loadAt := func(at time.Time) float64 { return 0.6 - 0.35*math.Cos(2*math.Pi*at.Sub(start).Hours()/24) }
	past := protocol.Usage{Step: protocol.Duration(time.Hour)}
	for hour := range 6 * 24 {
		if at := start.Add(time.Duration(hour) * time.Hour); hour < 125 || hour > 131 {
			load := loadAt(at) + 0.01*noise.NormFloat64()
			past.Points = append(past.Points, protocol.UsagePoint{Time: at, Load: load, Watts: protocol.Watts(1000 * load)})
		}
	}
	coming := forecastFrom(past).Points
	if len(coming) != forecastSteps || !coming[0].Time.Equal(start.AddDate(0, 0, 6)) {
		t.Fatalf("got %+v", coming)
	}
	for _, point := range coming[:24] {
		if want := loadAt(point.Time); math.Abs(point.Load-want) > 0.1 || math.Abs(float64(point.Watts)-1000*want) > 100 ||
			point.LoadUpper < point.Load || point.LoadUpper > 1 {
			t.Errorf("got %+v, want a load near %.2f", point, want)
		}
	}
	past.Points = past.Points[:1]
	if forecastFrom(past).Points[0].Load != past.Points[0].Load {
		t.Error("a new cluster is not expected to stay as it is")
	}
}
