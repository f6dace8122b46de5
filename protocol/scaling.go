package protocol

import "time"

// ScalingSettings say how services follow their load.
type ScalingSettings struct {
	// ScaleWindow is how far ahead a service's replicas are planned. The load is forecast every half window.
	ScaleWindow Duration `json:"scale_window_s" yaml:"scale_window"`
	// A service gets the fastest capacity there is when its load is over the forecast by ScaleTolerance, and over
	// ScaleThreshold of its capacity. Both are shares.
	ScaleTolerance float64 `json:"scale_tolerance" yaml:"scale_tolerance"`
	ScaleThreshold float64 `json:"scale_threshold" yaml:"scale_threshold"`
}

var defaultScaling = ScalingSettings{ScaleWindow: Duration(30 * time.Minute), ScaleTolerance: 0.2, ScaleThreshold: 0.8}

func (s *ScalingSettings) validate() error {
	switch window := s.ScaleWindow.Std(); {
	case window < 3*time.Second || window > 24*time.Hour:
		return Invalid.Errorf("scale_window: %v is not between 3s and 24h", s.ScaleWindow)
	case !(s.ScaleTolerance >= 0 && s.ScaleTolerance <= 10):
		return Invalid.Errorf("scale_tolerance: %g is not between 0 and 10; write 0.2 for 20%%", s.ScaleTolerance)
	case !(s.ScaleThreshold > 0 && s.ScaleThreshold <= 1):
		return Invalid.Errorf("scale_threshold: %g is not over 0 and at most 1; write 0.8 for 80%%", s.ScaleThreshold)
	}
	return nil
}

// ServiceLoad is the load of a service: past, present and forecast.
type ServiceLoad struct {
	// Unit is the service's metric, or says in what cores the load is counted.
	Unit string `json:"unit"`
	// Load is the latest reading, or nil if there is none. Capacity is that of the healthy replicas together.
	Load     *float64 `json:"load"`
	Capacity float64  `json:"capacity"`
	Target   float64  `json:"target_utilisation"`

	Step Duration `json:"step_s"`
	// History has the steps whose load is known, oldest first. Forecast begins with the step under way.
	History  []LoadStep     `json:"history"`
	Forecast []ForecastStep `json:"forecast"`
	// Models are those that the service has replicas on, or has a figure for.
	Models []ModelCapacity `json:"models"`
}

// LoadStep is the highest reading in the step that began at Time.
type LoadStep struct {
	Time time.Time `json:"time"`
	Peak float64   `json:"peak"`
}

// ForecastStep is what a LoadStep is expected to be. Upper is meant to be exceeded in one step of twenty.
type ForecastStep struct {
	Time  time.Time `json:"time"`
	Peak  float64   `json:"peak"`
	Upper float64   `json:"upper"`
}

// ModelCapacity is the load that one replica can serve on a model of host.
type ModelCapacity struct {
	Model    string         `json:"model"`
	Capacity float64        `json:"capacity"`
	Source   CapacitySource `json:"source"`
}

// CapacitySource says where a capacity comes from.
type CapacitySource string

// The sources.
const (
	CapacityDeclared CapacitySource = "declared"
	CapacityLearnt   CapacitySource = "learnt"
	// CapacityEstimated goes by cores and clock, or by replicas that have never been busy.
	CapacityEstimated CapacitySource = "estimated"
)
