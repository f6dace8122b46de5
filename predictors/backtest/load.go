package backtest

import (
	"context"
	"math"
	"strconv"
	"time"

	"github.com/heporcloud/hepor/predictors/forecast"
)

// warmUp is the start of a series, which is learnt from and not scored.
const warmUp = 14 * 24 * time.Hour

// LoadScore says how well a series was forecast, one step ahead.
type LoadScore struct {
	// Steps counts those with a reading, and Gaps the others.
	Steps int `json:"steps"`
	Gaps  int `json:"gaps"`
	// Scored counts the steps after the first 14 days, or in the second half of a series that ends within 15.
	Scored int `json:"scored"`
	// MAE, LastValue and Yesterday are the mean absolute errors of the forecast and the naive ones.
	MAE       float64 `json:"mae"`
	LastValue float64 `json:"last_value_mae"`
	Yesterday float64 `json:"yesterday_mae"`
	// Ratio is MAE over that of the better naive forecast, or nil if that made no error.
	Ratio       *float64 `json:"ratio"`
	WithinUpper float64  `json:"within_upper"`
}

// Loads forecasts each step of a series from the earlier ones. The first step's estimate is NaN.
func Loads(ctx context.Context, series *Series) ([]forecast.Estimate, LoadScore, error) {
	forecaster := forecast.New(series.Step, 1)
	estimates := make([]forecast.Estimate, len(series.Values))
	estimates[0] = forecast.Estimate{Value: math.NaN(), Upper: math.NaN()}
	for i, value := range series.Values[:len(series.Values)-1] {
		if err := ctx.Err(); err != nil {
			return nil, LoadScore{}, err
		}
		forecaster.Observe(value)
		estimates[i+1] = forecaster.Forecast()[0]
		if forecaster.Due() {
			forecaster.Adopt(forecaster.Snapshot().Fit())
		}
	}
	return estimates, scoreLoads(series, estimates), nil
}

// FirstScored returns the first step after 14 days, or the middle one of a series that ends within 15.
func FirstScored(step time.Duration, steps int) int {
	from := int((warmUp-1)/step) + 1
	if steps < from+stepsInDay(step) {
		return steps / 2
	}
	return from
}

func stepsInDay(step time.Duration) int { return max(int(24*time.Hour/step), 1) }

func scoreLoads(series *Series, estimates []forecast.Estimate) (score LoadScore) {
	values, day := series.Values, stepsInDay(series.Step)
	from := max(FirstScored(series.Step, len(values)), 1)
	var previous float64
	for i, actual := range values {
		if math.IsNaN(actual) {
			score.Gaps++
			continue
		}
		score.Steps++
		if i >= from {
			yesterday := previous
			if i >= day && !math.IsNaN(values[i-day]) {
				yesterday = values[i-day]
			}
			score.Scored++
			score.MAE += math.Abs(actual - estimates[i].Value)
			score.LastValue += math.Abs(actual - previous)
			score.Yesterday += math.Abs(actual - yesterday)
			if actual <= estimates[i].Upper {
				score.WithinUpper++
			}
		}
		previous = actual
	}
	for _, sum := range []*float64{&score.MAE, &score.LastValue, &score.Yesterday, &score.WithinUpper} {
		*sum /= float64(max(score.Scored, 1))
	}
	if ratio := score.MAE / min(score.LastValue, score.Yesterday); ratio <= math.MaxFloat64 {
		score.Ratio = &ratio
	}
	return score
}

// LoadsCSV returns time,actual,forecast for each step that has a reading. The first has no forecast.
func LoadsCSV(series *Series, estimates []forecast.Estimate) []byte {
	text := []byte("time,actual,forecast\n")
	for i, actual := range series.Values {
		if math.IsNaN(actual) {
			continue
		}
		text = append(text, stamp(series.Start.Add(time.Duration(i)*series.Step))...)
		for _, number := range []float64{actual, estimates[i].Value} {
			text = append(text, ',')
			if !math.IsNaN(number) {
				text = strconv.AppendFloat(text, number, 'g', 12, 64)
			}
		}
		text = append(text, '\n')
	}
	return text
}
