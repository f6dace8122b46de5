package backtest

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/predictors/forecast"
)

type publicLoad struct {
	name, file string
	inputStep  time.Duration
}

// The first five series were watched while the forecaster was built. The others are held back.
var (
	watchedLoads = []publicLoad{
		{"taxi", "load/nab-nyc_taxi", 0},
		{"azure", "load/azure-v2-total-cpu", 0},
		{"google", "load/google-2019-mean-usage", 5 * time.Minute},
		{"scaling-group", "load/nab-cpu_utilization_asg_misconfiguration", 0},
		{"world-cup", "load/worldcup98-per-minute", 0},
	}
	heldBackLoads = []publicLoad{
		{"tweets", "load/nab-Twitter_volume_AMZN", 0},
		{"load-balancer", "load/nab-elb_request_count_8c0756", 0},
		{"vm-cpu", "load/nab-ec2_cpu_utilization_5f5533", 0},
		{"vm-network", "load/nab-ec2_network_in_5abac7", 0},
		{"road", "load/nab-occupancy_6005", 0},
		{"grid-carbon", "grid/gb_ci", 0},
	}
)

func (p publicLoad) open(tb testing.TB) *Series {
	tb.Helper()
	file, err := os.Open(testenv.Shared(tb, "data/"+p.file+".csv.gz"))
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	series, err := ReadLoad(file, LoadOptions{Step: 30 * time.Minute, InputStep: p.inputStep})
	if err != nil {
		tb.Fatal(err)
	}
	return series
}

func mustForecast(tb testing.TB, series *Series) ([]forecast.Estimate, LoadScore) {
	tb.Helper()
	estimates, score, err := Loads(tb.Context(), series)
	if err != nil {
		tb.Fatal(err)
	}
	return estimates, score
}

func benchmarkLoads(b *testing.B, loads []publicLoad) (ratios []float64) {
	for _, load := range loads {
		b.Run(load.name, func(b *testing.B) {
			series := load.open(b)
			var score LoadScore
			for b.Loop() {
				_, score = mustForecast(b, series)
			}
			ratios = append(ratios, *score.Ratio)
			b.ReportMetric(*score.Ratio, "of-naive")
			b.ReportMetric(score.WithinUpper, "within-upper")
		})
	}
	return ratios
}

func BenchmarkLoads(b *testing.B) {
	ratios, mean := benchmarkLoads(b, watchedLoads), 1.0
	for _, ratio := range ratios {
		mean *= math.Pow(ratio, 1/float64(len(ratios)))
		if ratio > 0.98 {
			b.Errorf("a series has %.3f times the naive error, want at most 0.98", ratio)
		}
	}
	if len(ratios) == len(watchedLoads) && mean > 0.65 {
		b.Errorf("the geometric mean is %.3f, want at most 0.65", mean)
	}
}

func BenchmarkHeldBackLoads(b *testing.B) { benchmarkLoads(b, heldBackLoads) }
