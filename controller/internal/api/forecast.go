package api

import (
	"math"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/predictors/forecast"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// A cluster is forecast from two weeks of history, which show the days of the week. One that is younger than youth
	// is forecast from finer steps.
	forecastHistory = 14 * 24 * time.Hour
	youngCluster    = 48 * time.Hour
	forecastSteps   = 72
	// refitsPerStep is how often in a step the forecast may be made afresh.
	refitsPerStep = 10
)

type clusterForecast struct {
	Step   protocol.Duration `json:"step_s"`
	Points []forecastPoint   `json:"points" doc:"Each is the mean of the step that starts at its time."`
}

type forecastPoint struct {
	Time       time.Time      `json:"time"`
	Load       float64        `json:"load" doc:"The reserved share of all cores."`
	LoadUpper  float64        `json:"load_upper" doc:"Meant to be exceeded in one step of twenty."`
	Watts      protocol.Watts `json:"watts"`
	WattsUpper protocol.Watts `json:"watts_upper"`
}

// forecastHandler forecasts the cluster's power and load for the dashboard. The forecast is made only on request, and
// no decision depends on it.
type forecastHandler struct {
	reporter accounting.Reporter

	mutex  sync.Mutex
	made   time.Time
	latest clusterForecast
}

func (h *forecastHandler) routes(r *router) {
	route(r, "GET /v1/forecast", protocol.RoleViewer, "forecasting power and load", h.forecast)
}

func (h *forecastHandler) forecast(c call, _ *struct{}) (*body[clusterForecast], error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	now := time.Now()
	if len(h.latest.Points) > 0 && now.Sub(h.made) < h.latest.Step.Std()/refitsPerStep {
		return answer(h.latest, nil)
	}
	past, err := h.reporter.Usage(c, "", now.Add(-forecastHistory), time.Time{})
	if err == nil && len(past.Points) > 0 && now.Sub(past.Points[0].Time) < youngCluster {
		past, err = h.reporter.Usage(c, "", now.Add(-youngCluster), time.Time{})
	}
	if err != nil {
		return nil, err
	}
	h.made, h.latest = now, forecastFrom(past)
	return answer(h.latest, nil)
}

// forecastFrom forecasts the steps that follow past. It uses the unfinished last step too, since a new cluster has no
// other.
func forecastFrom(past protocol.Usage) clusterForecast {
	result, step := clusterForecast{Step: past.Step, Points: []forecastPoint{}}, past.Step.Std()
	if len(past.Points) == 0 {
		return result
	}
	var loads, watts []float64
	first := past.Points[0].Time
	for _, point := range past.Points {
		for len(loads) < int(point.Time.Sub(first)/step) {
			loads, watts = append(loads, math.NaN()), append(watts, math.NaN())
		}
		loads, watts = append(loads, point.Load), append(watts, float64(point.Watts))
	}
	load, power := extrapolate(loads, step), extrapolate(watts, step)
	for i := range min(len(load), len(power)) {
		result.Points = append(result.Points, forecastPoint{
			Time: first.Add(time.Duration(len(loads)+i) * step),
			Load: min(load[i].Value, 1), LoadUpper: min(load[i].Upper, 1),
			Watts: protocol.Watts(power[i].Value), WattsUpper: protocol.Watts(power[i].Upper),
		})
	}
	return result
}

// extrapolate fits the models before the last third of a series, so that the blend and its upper bound rest on steps
// that the fit has not seen.
func extrapolate(series []float64, step time.Duration) []forecast.Estimate {
	forecaster := forecast.New(step, forecastSteps)
	for i, value := range series {
		if i > 0 && i == len(series)*2/3 {
			forecaster.Adopt(forecaster.Snapshot().Fit())
		}
		forecaster.Observe(value)
	}
	return forecaster.Forecast()
}
