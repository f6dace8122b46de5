package power

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/heporcloud/hepor/internal/testenv"
)

var (
	straight = tabulate(func(load float64) float64 { return 60 + 140*load })
	stepped  = vector{50, 110, 125, 135, 145, 155, 170, 195, 230, 270, 300}
)

func measure(random *rand.Rand, truth vector, count int, highestLoad, noise float64) []Reading {
	readings := make([]Reading, count)
	for i := range readings {
		load := highestLoad * random.Float64()
		readings[i] = Reading{Load: load, Watts: at(&truth, load) * (1 + noise*random.NormFloat64())}
	}
	return readings
}

func mustFit(t *testing.T, readings []Reading, prior []float64) Curve {
	t.Helper()
	curve, err := Fit(readings, prior)
	if err != nil {
		t.Fatal(err)
	}
	if !slices.IsSorted(curve.Watts[:]) || !(curve.Watts[0] > 0 && curve.Watts[Points-1] < 1e12 && curve.Error >= 0) {
		t.Fatalf("%v gave the unsound %+v", readings, curve)
	}
	return curve
}

func meanError(got, truth vector) float64 {
	var sum float64
	for i := range truth {
		sum += math.Abs(got[i]/truth[i] - 1)
	}
	return sum / Points
}

func specServers(t *testing.T) []vector {
	t.Helper()
	file, err := os.Open(testenv.Shared(t, "data/specpower/spec_data.csv.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	reader := csv.NewReader(text)
	reader.Comma, reader.LazyQuotes = '|', true
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	servers := make([]vector, len(rows)-1)
	for point := range Points {
		name := fmt.Sprintf("%d_AvgPower", 10*point)
		if point == 0 {
			name = "ActiveIdle"
		}
		for i, row := range rows[1:] {
			servers[i][point], err = strconv.ParseFloat(row[slices.Index(rows[0], name)], 64)
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	return servers
}

func TestSPECpowerCurvesAreLearntFromNoisyReadings(t *testing.T) {
	servers := specServers(t)
	random := rand.New(rand.NewPCG(1, 1))
	var total, worst float64
	forms := map[Form]int{}
	for _, truth := range servers {
		curve := mustFit(t, measure(random, truth, 200, 1, 0.05), nil)
		total, worst = total+meanError(curve.Watts, truth), max(worst, meanError(curve.Watts, truth))
		forms[curve.Form]++
	}
	mean := total / float64(len(servers))
	t.Logf("%d servers: mean error %.2f%%, worst %.2f%%, forms %v", len(servers), 100*mean, 100*worst, forms)
	if len(servers) != 619 || mean >= 0.015 {
		t.Error("want under 1.5% over 619 servers")
	}
}

func TestEachFormIsRecognised(t *testing.T) {
	bowed := tabulate(func(load float64) float64 { return 60 + 140*(2*load-math.Pow(load, 1.4)) })
	for form, truth := range map[Form]vector{Linear: straight, Bowed: bowed, Piecewise: stepped} {
		curve := mustFit(t, measure(rand.New(rand.NewPCG(1, 1)), truth, 200, 1, 0), nil)
		if curve.Form != form || meanError(curve.Watts, truth) > 0.001 || curve.Outliers > 0 {
			t.Errorf("a %s curve gave %+v", form, curve)
		}
	}
}

func TestOneSweepOfElevenLoadsIsEnough(t *testing.T) {
	var readings []Reading
	for range 2 {
		for i, watts := range stepped {
			readings = append(readings, Reading{Load: float64(i) / 10, Watts: watts})
		}
	}
	for _, sweep := range [][]Reading{readings[:Points], readings} {
		if curve := mustFit(t, sweep, nil); curve.Form == Scaled || meanError(curve.Watts, stepped) > 0.02 {
			t.Errorf("%d readings gave %+v", len(sweep), curve)
		}
	}
}

func TestOutliersAreSetAside(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var total float64
	const trials = 30
	for range trials {
		readings := measure(random, stepped, 200, 1, 0.03)
		for i := range 20 {
			readings[i].Watts = []float64{0, 65535, 8, 900, math.NaN()}[i%5]
		}
		curve := mustFit(t, readings, nil)
		total += meanError(curve.Watts, stepped) / trials
		if curve.Outliers < 20 || curve.Outliers > 25 {
			t.Errorf("%d outliers, want the 20 that were planted", curve.Outliers)
		}
	}
	if total > 0.015 {
		t.Errorf("the mean error is %.1f%%", 100*total)
	}
}

func TestNarrowReadingsKeepThePriorsShape(t *testing.T) {
	var larger vector
	for i := range larger {
		larger[i] = 1.3 * stepped[i]
	}
	for _, highestLoad := range []float64{0, 0.02, 0.5} {
		curve := mustFit(t, measure(rand.New(rand.NewPCG(1, 1)), larger, 100, highestLoad, 0.03), stepped[:])
		if curve.Form != Scaled || curve.Highest > highestLoad || meanError(curve.Watts, larger) > 0.03 {
			t.Errorf("loads up to %g gave %+v", highestLoad, curve)
		}
	}
}

func TestIdleAndFullLoadAloneSetBothEnds(t *testing.T) {
	readings := slices.Repeat([]Reading{{0, 60}, {1, 200}}, 20)
	curve := mustFit(t, readings, []float64{100, 150})
	if curve.Form != Scaled || meanError(curve.Watts, straight) > 0.02 {
		t.Errorf("got %+v", curve)
	}
}

func TestAnyReadingsGiveASoundCurve(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		readings := make([]Reading, 1+random.IntN(30))
		steps := 1 + random.IntN(12)
		for i := range readings {
			readings[i] = Reading{float64(random.IntN(steps+1)) / float64(steps), math.Exp(random.Float64()*17 - 4)}
		}
		mustFit(t, readings, []float64{random.Float64()*200 - 20, 100})
	}
	if _, err := Fit([]Reading{{Load: 0.5}, {Load: math.NaN(), Watts: 90}}, nil); !errors.Is(err, ErrNoReadings) {
		t.Errorf("without a usable reading: %v", err)
	}
}

func TestReservoirKeepsRareLoadsAndTheLatestReadings(t *testing.T) {
	var r Reservoir
	r.Add(Reading{Load: 1.02, Watts: 200})
	r.Add(Reading{Load: math.Inf(1), Watts: 200})
	for i := range 1000 {
		r.Add(Reading{Watts: float64(1 + i)})
	}
	got := r.Readings()
	if len(got) != readingsPerLoad+1 || got[0].Watts != 1001-readingsPerLoad || got[readingsPerLoad].Watts != 200 {
		t.Errorf("kept %v", got)
	}
}

func BenchmarkFit(b *testing.B) {
	readings := measure(rand.New(rand.NewPCG(1, 1)), stepped, Points*readingsPerLoad, 1, 0.05)
	for b.Loop() {
		if _, err := Fit(readings, nil); err != nil {
			b.Fatal(err)
		}
	}
}
