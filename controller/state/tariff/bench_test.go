package tariff

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/ratefile"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// BenchmarkGridForecast feeds a series a year of carbon intensity, and every five hours forecasts from the past alone.
// It reports the error by horizon beside those of two naive forecasts, and the CO2 that a two-hour job saves by
// starting at the best half hour of the next 24.
func BenchmarkGridForecast(b *testing.B) {
	for _, grid := range []string{"ger", "gb"} {
		b.Run(grid, func(b *testing.B) {
			points, err := ratefile.Load(testenv.Shared(b, "data/grid/"+grid+"_ci.csv.gz"), ratefile.Options{})
			if err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				backtest(b, points)
			}
		})
	}
}

func backtest(b *testing.B, points []protocol.RatePoint) {
	truth, err := new(Signal).Extended(protocol.Carbon, points, points[0].Time)
	if err != nil {
		b.Fatal(err)
	}
	var signal Signal
	missed, emitted, origins := map[string]float64{}, map[string]float64{}, 0.0
	for now := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC); now.Year() == 2020; now = now.Add(5 * time.Hour) {
		past := 0
		for points[past].Time.Before(now) {
			past++
		}
		if past > 0 {
			signal, err = signal.Extended(protocol.Carbon, points[:past], now)
			if err != nil {
				b.Fatal(err)
			}
		}
		points, origins = points[past:], origins+1
		latest := truth.Mean(now.Add(-time.Second), now)
		for name, forecast := range map[string]func(from, until time.Time) Rate{
			"hepor":   signal.Mean,
			"perfect": truth.Mean,
			"latest":  func(_, _ time.Time) Rate { return latest },
			"yesterday": func(from, until time.Time) Rate {
				return signal.Mean(from.AddDate(0, 0, -1), until.AddDate(0, 0, -1))
			},
		} {
			for _, hours := range []int{1, 6, 12, 24} {
				until := now.Add(time.Duration(hours) * time.Hour)
				from := until.Add(-time.Hour)
				if name != "perfect" {
					missed[fmt.Sprintf("%s-%02dh-g/kWh", name, hours)] +=
						math.Abs((forecast(from, until) - truth.Mean(from, until)).Float())
				}
			}
			const runtime = 2 * time.Hour
			best := now
			for start := now; start.Sub(now) <= 24*time.Hour; start = start.Add(30 * time.Minute) {
				if forecast(start, start.Add(runtime)) < forecast(best, best.Add(runtime)) {
					best = start
				}
			}
			emitted[name] += truth.Mean(best, best.Add(runtime)).Float()
		}
	}
	for unit, sum := range missed {
		b.ReportMetric(sum/origins, unit)
	}
	for _, name := range []string{"hepor", "perfect", "yesterday"} {
		b.ReportMetric(100*(1-emitted[name]/emitted["latest"]), name+"-%saved")
	}
}
