package forecast

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

// Steps of three hours keep weeks of history quick to fit.
const (
	testStep = 3 * time.Hour
	testDay  = 8
	testWeek = 7 * testDay
)

// weeklyLoad is a load with a daily wave and quiet weekends.
func weeklyLoad(t int) float64 {
	load := 100 + 60*math.Sin(2*math.Pi*float64(t)/testDay)
	if t%testWeek >= 5*testDay {
		return load / 2
	}
	return load
}

func noisy(n int) []float64 {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, n)
	for t := range values {
		values[t] = weeklyLoad(t) * (1 + 0.05*random.NormFloat64())
	}
	return values
}

// feed returns the forecasts made after each value.
func feed(f *Forecaster, values []float64) (made [][]Estimate) {
	for _, value := range values {
		f.Observe(value)
		made = append(made, f.Forecast())
		if f.Due() {
			f.Adopt(f.Snapshot().Fit())
		}
	}
	return made
}

func TestEveryDistanceBeatsTheNaiveForecastsAndIsBounded(t *testing.T) {
	const horizon, from = testDay + 2, 6 * testWeek
	values := noisy(14 * testWeek)
	made := feed(New(testStep, horizon), values)
	for h := range horizon {
		var own, naive, within float64
		for i := from; i < len(values); i++ {
			estimate := made[i-h-1][h]
			own += math.Abs(values[i] - estimate.Value)
			naive += math.Abs(values[i] - values[i-testWeek])
			if values[i] <= estimate.Upper {
				within += 1 / float64(len(values)-from)
			}
		}
		if own > 0.9*naive || within < 0.91 || within > 0.99 {
			t.Errorf("%d ahead: %.2f times the error of last week's value, %.3f within the bound", h+1, own/naive, within)
		}
	}
}

func TestEachSeasonalMemberContinuesACleanWave(t *testing.T) {
	wave := func(t int) float64 { return weeklyLoad(t % testDay) }
	f := New(testStep, 1)
	const fitted, n = 5*testWeek + 3, 5*testWeek + 6
	for i := range n {
		if i == fitted {
			f.Adopt(f.Snapshot().Fit())
		}
		f.Observe(wave(i) + 0.01*math.Sin(float64(i*i)))
	}
	want, path := make([]float64, 12), make([]float64, 12)
	for h := range want {
		want[h] = wave(n + h)
	}
	for m := yesterday; m < memberCount; m++ {
		f.forecastMember(m, path)
		// The ridge flattens a regression's wave a little. A slip of one step would be off by 42.
		wantClose(t, "member "+strconv.Itoa(m), path, want, 4)
	}
}

func TestTheUnitDoesNotMatter(t *testing.T) {
	values := noisy(3 * testWeek)
	plain := feed(New(testStep, 1), values)
	for i := range values {
		values[i] *= 1 << 40
	}
	for i, made := range feed(New(testStep, 1), values) {
		if got, want := made[0].Value/(1<<40), plain[i][0].Value; math.Abs(got-want) > 1e-6 {
			t.Fatalf("step %d: got %g, want %g", i, got, want)
		}
	}
}

func TestAGapKeepsTheSeasonsInPhase(t *testing.T) {
	const gapEnd = 5*testWeek + 11
	values := noisy(gapEnd + testDay)
	for i := 5 * testWeek; i < gapEnd; i++ {
		values[i] = math.NaN()
	}
	made := feed(New(testStep, 1), values)
	for i := 5 * testWeek; i < len(values); i++ {
		if got := made[i-1][0].Value; !(math.Abs(got/weeklyLoad(i)-1) < 0.15) {
			t.Errorf("step %d: got %.0f, want about %.0f", i, got, weeklyLoad(i))
		}
	}
}

func TestOddSeriesGetFiniteForecasts(t *testing.T) {
	for name, value := range map[string]func(t int) float64{
		"zero":     func(int) float64 { return 0 },
		"constant": func(int) float64 { return 7 },
		"negative": func(t int) float64 { return weeklyLoad(t) - 100 },
		"spikes":   func(t int) float64 { return 1e30 * float64(t%37/36) },
		"growth":   func(t int) float64 { return math.Exp(float64(t) / 3) },
		"sparse":   func(t int) float64 { return []float64{float64(t), math.NaN(), math.Inf(1)}[t%3] },
	} {
		values := make([]float64, 130)
		for i := range values {
			values[i] = value(i)
		}
		for _, step := range []time.Duration{0, 7 * time.Minute, testStep, 12 * time.Hour, 24 * time.Hour} {
			for i, made := range feed(New(step, 3), values) {
				for _, e := range made {
					if !finite(e.Upper) || !(e.Value <= e.Upper) || name != "negative" && e.Value < 0 ||
						name == "constant" && e.Value != 7 {
						t.Fatalf("%s in steps of %s: got %v at %d", name, step, e, i)
					}
				}
			}
		}
	}
}

func TestTheFirstReadingIsTheFirstForecast(t *testing.T) {
	f := New(testStep, 2)
	f.Observe(math.NaN())
	f.Adopt(f.Snapshot().Fit())
	if got := f.Forecast(); got != nil {
		t.Errorf("got %v without a reading", got)
	}
	f.Observe(5)
	if got := f.Forecast(); !slices.Equal(got, []Estimate{{5, 5}, {5, 5}}) {
		t.Errorf("got %v", got)
	}
}

func TestALateModelCatchesUpAndAnOlderOneIsIgnored(t *testing.T) {
	values := noisy(3 * testWeek)
	const at = 2*testWeek + 20
	prompt, late := New(testStep, 2), New(testStep, 2)
	var older, history History
	for i, value := range values {
		switch i {
		case at / 2:
			older = late.Snapshot()
		case at:
			prompt.Adopt(prompt.Snapshot().Fit())
			history = late.Snapshot()
		case at + 13:
			late.Adopt(history.Fit())
			late.Adopt(older.Fit())
		}
		prompt.Observe(value)
		late.Observe(value)
	}
	if got, want := late.forecastAll(), prompt.forecastAll(); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestDriftBringsAFitForward(t *testing.T) {
	wait := func(change func(t int, value float64) float64) int {
		values, f := noisy(7*testWeek), New(testStep, 1)
		feed(f, values[:6*testWeek])
		f.Snapshot()
		for i, value := range values[6*testWeek:] {
			f.Observe(change(i, value))
			if f.Due() {
				return i + 1
			}
		}
		return math.MaxInt
	}
	steady := wait(func(_ int, value float64) float64 { return value })
	changed := wait(func(t int, value float64) float64 { return value + float64(t%3*200) })
	if every := seasonsOf(testStep).refitEvery(); steady != every || changed > every/2 {
		t.Errorf("a fit was due after %d steady steps and %d changed ones; the interval is %d", steady, changed, every)
	}
}

func BenchmarkForecaster(b *testing.B) {
	f := New(30*time.Minute, 1)
	values := noisy(f.seasons.window())
	feed(f, values)
	b.Run("step", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			f.Observe(values[i%len(values)])
			f.Forecast()
		}
	})
	b.Run("fit", func(b *testing.B) {
		for b.Loop() {
			f.Snapshot().Fit()
		}
	})
}
