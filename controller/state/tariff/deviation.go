package tariff

import "slices"

// predictDeviations continues a series of deviations from the usual week. Each slot ahead gets the best linear
// prediction, by the series' own autocorrelation, from a few slots of the past: the latest, some that show its trend,
// and those a day before the latest and before the slot itself.
func predictDeviations(past []int64) (ahead [slotsAhead]int64) {
	scaled, last := normalised(past), len(past)-1
	square := max(dot(scaled, scaled), 1)
	var correlation [slotsAhead + slotsPerDay + 1]int64
	for lag := range min(len(correlation), len(scaled)) {
		correlation[lag] = Scale(dot(scaled[lag:], scaled), one, square)
	}
	for i := range ahead {
		lags := []int{0}
		if len(past) >= slotsInWeek { // with less, the weights would be mostly chance
			dayBefore := slotsPerDay - 1 - i%slotsPerDay
			for _, lag := range []int{2, 6, slotsPerDay / 2, slotsPerDay, dayBefore} {
				if !slices.Contains(lags, lag) {
					lags = append(lags, lag)
				}
			}
		}
		for j, weight := range yuleWalker(correlation[:], lags, i+1) {
			ahead[i] += Scale(past[last-lags[j]], weight, one)
		}
	}
	return ahead
}

// ridge keeps the weights of strongly correlated slots from growing large.
const ridge = one / 500

// yuleWalker solves the Yule-Walker equations for the slots that lie lags before the latest, by Gauss-Jordan
// elimination. The matrix is positive definite, so no pivot is less than about ridge.
func yuleWalker(correlation []int64, lags []int, horizon int) []int64 {
	size := len(lags)
	rows, cells := make([][]int64, size), make([]int64, size*(size+1))
	for i, lag := range lags {
		rows[i] = cells[i*(size+1):][:size+1]
		for j, other := range lags {
			rows[i][j] = correlation[max(lag-other, other-lag)]
		}
		rows[i][i], rows[i][size] = one+ridge, correlation[horizon+lag]
	}
	for i, pivot := range rows {
		divisor := max(pivot[i], ridge/2)
		for j := range pivot {
			pivot[j] = pivot[j] * one / divisor
		}
		for k, row := range rows {
			for j, factor := i, row[i]; k != i && j <= size; j++ {
				row[j] -= pivot[j] * factor / one
			}
		}
	}
	weights := make([]int64, size)
	for i, row := range rows {
		weights[i] = row[size]
	}
	return weights
}
