package forecast

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/heporcloud/hepor/internal/testenv"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func reference(t *testing.T, name string) []byte {
	t.Helper()
	file := must(os.Open(testenv.Shared(t, "data/forecast-reference/"+name)))
	defer file.Close()
	if strings.HasSuffix(name, ".gz") {
		return must(io.ReadAll(must(gzip.NewReader(file))))
	}
	return must(io.ReadAll(file))
}

// column returns a column of the lines that start with prefix.
func column(text []byte, prefix string, index int) (values []float64) {
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && strings.HasPrefix(line, prefix) {
			values = append(values, must(strconv.ParseFloat(strings.TrimSpace(strings.Split(line, ",")[index]), 64)))
		}
	}
	return values
}

func wantClose(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(want) == 0 || floats.HasNaN(got) {
		t.Fatalf("%s: got %v, want %d numbers", what, got, len(want))
	}
	off := floats.Distance(got, want, math.Inf(1))
	t.Logf("%s: off by %.2g", what, off)
	if off > tolerance {
		t.Errorf("%s is off by more than %g", what, tolerance)
	}
}

func TestSTLMatchesTheReference(t *testing.T) {
	co2, results := column(reference(t, "stl_co2.csv"), "", 0), reference(t, "stl_test_results.csv.gz")
	method := stl{
		period: 12, season: loess{35, 1, 4}, trend: loess{19, 1, 2}, lowPass: loess{13, 1, 2}, inner: 1, outer: 2,
	}
	for scenario, y := range map[string][]float64{"baseline": co2, "short": co2[:len(co2)-1]} {
		season, trend, weights := method.decompose(y)
		wantClose(t, scenario+" season", season, column(results, scenario, 2), 1e-6)
		wantClose(t, scenario+" trend", trend, column(results, scenario, 3), 1e-6)
		wantClose(t, scenario+" weights", weights, column(results, scenario, 4), 1e-6)
	}
}

func TestHoltWintersMatchesTheReference(t *testing.T) {
	var fits map[string]map[string]json.RawMessage
	if err := json.Unmarshal(reference(t, "fit_ets_results_seasonal.json.gz"), &fits); err != nil {
		t.Fatal(err)
	}
	for _, damped := range []string{"FALSE", "TRUE"} {
		var fit struct {
			Alpha, Beta, Gamma, InitState, Fitted, Residuals, Forecast []float64
			Phi                                                        []any
		}
		if err := json.Unmarshal(fits[damped]["AAA"], &fit); err != nil {
			t.Fatal(err)
		}
		w := holtWinters{
			alpha: fit.Alpha[0], beta: fit.Beta[0], gamma: fit.Gamma[0], damping: 1,
			level: fit.InitState[0], trend: fit.InitState[1], season: fit.InitState[2:],
		}
		slices.Reverse(w.season) // R lists the latest first
		if phi, ok := fit.Phi[0].(float64); ok {
			w.damping = phi
		}
		fitted, ahead := make([]float64, len(fit.Fitted)), make([]float64, len(fit.Forecast))
		for i := range fitted {
			w.forecast(fitted[i : i+1])
			w.observe(fit.Fitted[i] + fit.Residuals[i])
		}
		w.forecast(ahead)
		wantClose(t, "fitted, damped "+damped, fitted, fit.Fitted, 1e-5)
		wantClose(t, "forecast, damped "+damped, ahead, fit.Forecast, 1e-5)
	}
}

func TestAirlineARIMAMatchesTheReference(t *testing.T) {
	y := column(reference(t, "airline-passengers.csv"), `"19`, 1)
	for i := range y {
		y[i] = math.Log(y[i])
	}
	a := fitARIMA(y, order{differences: []int{1, 12}, movingAverages: []int{1, 12}}, []float64{0, 0}, 100)
	wantClose(t, "coefficients", a.coefficients, []float64{-0.4018324, -0.5569342}, 0.001)
	wantClose(t, "sigma", []float64{a.sigma}, []float64{0.0367167}, 1e-5)
	wantClose(t, "log-likelihood", []float64{a.logLikelihood}, []float64{244.69651}, 0.001)
}

// The airline model has no autoregression, so one that has is checked against the definition of the likelihood.
func TestFilterAgreesWithTheFullCovarianceMatrix(t *testing.T) {
	const n = 30
	ar, ma := polynomial{1}.times(-0.7, 1).times(-0.3, 4), polynomial{1}.times(0.4, 1).times(-0.6, 4)
	psi := make([]float64, 400)
	copy(psi, ma)
	for j := range psi {
		for lag := 1; lag < len(ar) && lag <= j; lag++ {
			psi[j] -= ar[lag] * psi[j-lag]
		}
	}
	covariance, w := mat.NewSymDense(n, nil), mat.NewVecDense(n, nil)
	filter := newARMAFilter(ar, ma)
	var squares, logDet float64
	for i := range n {
		for j := i; j < n; j++ {
			covariance.SetSym(i, j, floats.Dot(psi[j-i:], psi[:len(psi)-j+i]))
		}
		w.SetVec(i, math.Sin(float64(i*i)))
		miss, variance := filter.update(w.AtVec(i))
		squares, logDet = squares+miss*miss/variance, logDet+math.Log(variance)
	}
	var solved mat.VecDense
	if err := solved.SolveVec(covariance, w); err != nil {
		t.Fatal(err)
	}
	want := []float64{mat.Dot(w, &solved), math.Log(mat.Det(covariance))}
	wantClose(t, "squares and log-determinant", []float64{squares, logDet}, want, 1e-8)
}
