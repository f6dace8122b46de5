package saturate

import (
	"math"
	"math/big"
	"testing"
)

func clamped(exact *big.Int) int64 {
	switch {
	case exact.IsInt64():
		return exact.Int64()
	case exact.Sign() > 0:
		return math.MaxInt64
	}
	return math.MinInt64
}

func TestResultsAreExactOrTheNearestLimit(t *testing.T) {
	edges := []int64{0, 1, -1, 2, -2, 2400, 1 << 32, -(1 << 32), 1 << 62, math.MaxInt64 - 1, math.MaxInt64, math.MinInt64}
	for _, a := range edges {
		for _, b := range edges {
			check := func(name string, got int64, exact *big.Int) {
				if want := clamped(exact); got != want {
					t.Errorf("%s(%d, %d) is %d, want %d", name, a, b, got, want)
				}
			}
			x, y := big.NewInt(a), big.NewInt(b)
			product := new(big.Int).Mul(x, y)
			check("Add", Add(a, b), new(big.Int).Add(x, y))
			check("Sub", Sub(a, b), new(big.Int).Sub(x, y))
			check("Mul", Mul(a, b), product)
			for _, over := range []int64{3, 2400, math.MaxInt64} {
				check("MulDiv", MulDiv(a, b, over), new(big.Int).Quo(product, big.NewInt(over)))
			}
		}
	}
}

func TestFromFloat(t *testing.T) {
	for number, want := range map[float64]int64{
		1.9: 1, -1.9: -1, 1 << 63: math.MaxInt64, math.Inf(1): math.MaxInt64, -1e19: math.MinInt64, math.NaN(): 0,
	} {
		if got := FromFloat[int64](number); got != want {
			t.Errorf("%g gives %d, want %d", number, got, want)
		}
	}
}
