package protocol

import (
	"reflect"
	"strconv"
	"strings"
)

// ServiceKeys are the keys of a job file that only a service has. They mean what ServiceSpec's fields do.
type ServiceKeys struct {
	// Kind is batch, the default, or service.
	Kind     string             `yaml:"kind"`
	Replicas *ReplicasEntry     `yaml:"replicas"`
	Target   Utilisation        `yaml:"target_utilisation"`
	Capacity map[string]float64 `yaml:"capacity"`
	Drain    *Duration          `yaml:"drain"`
	Port     uint16             `yaml:"port"`
	Health   HealthEntry        `yaml:"health"`
	Load     LoadEntry          `yaml:"load"`
}

// ReplicasEntry holds the bounds on a service's replicas. Written as one word, it is a number or a range such as 1-4.
type ReplicasEntry struct {
	Min *int `yaml:"min"`
	Max *int `yaml:"max"`
}

// UnmarshalText reads N, MIN-MAX or MIN..MAX.
func (r *ReplicasEntry) UnmarshalText(text []byte) error {
	low, high, both := strings.Cut(strings.NewReplacer("..", "-", "–", "-").Replace(string(text)), "-")
	if !both {
		high = low
	}
	minReplicas, badLow := strconv.Atoi(strings.TrimSpace(low))
	maxReplicas, badHigh := strconv.Atoi(strings.TrimSpace(high))
	if badLow != nil || badHigh != nil {
		return Invalid.Errorf("%.40q is not a number of replicas; write one such as 3, or a range such as 1-4", text)
	}
	r.Min, r.Max = &minReplicas, &maxReplicas
	return nil
}

// Utilisation is a share of a capacity, above 0 and up to 1.
type Utilisation float64

// UnmarshalText reads 0.8 or 80%.
func (u *Utilisation) UnmarshalText(text []byte) error {
	var share Fraction
	if share.UnmarshalText(text) != nil || share == 0 {
		return Invalid.Errorf("%.40q is not a utilisation; write one such as 80%% or 0.8", text)
	}
	*u = Utilisation(share)
	return nil
}

// HealthEntry is a HealthCheck in a job file. Written as one word, it is tcp, none or the path of an HTTP check.
type HealthEntry struct {
	HTTP    string      `yaml:"http"`
	TCP     bool        `yaml:"tcp"`
	Command CommandLine `yaml:"command"`
	None    bool        `yaml:"-"`

	Interval    Duration `yaml:"interval"`
	Timeout     Duration `yaml:"timeout"`
	Failures    int      `yaml:"failures"`
	StartWithin Duration `yaml:"start_within"`
}

// UnmarshalText reads the one word.
func (h *HealthEntry) UnmarshalText(text []byte) error {
	switch word := strings.TrimSpace(string(text)); {
	case strings.HasPrefix(word, "/"):
		h.HTTP = word
	case strings.EqualFold(word, string(HealthTCP)):
		h.TCP = true
	case strings.EqualFold(word, string(HealthNone)):
		h.None = true
	default:
		return Invalid.Errorf("%.80q is not a health check; write a path such as /health, tcp or none", text)
	}
	return nil
}

func (h HealthEntry) check() HealthCheck {
	check := HealthCheck{
		Path: h.HTTP, Command: h.Command, Interval: h.Interval, Timeout: h.Timeout, Failures: h.Failures,
		StartWithin: h.StartWithin,
	}
	switch {
	case h.None:
		check.Kind = HealthNone
	case h.TCP:
		check.Kind = HealthTCP
	case h.HTTP != "":
		check.Kind = HealthHTTP
	case len(h.Command) > 0:
		check.Kind = HealthCommand
	}
	return check
}

// LoadEntry is a LoadSource in a job file. Written as one word, it is cpu or the name of a metric.
type LoadEntry struct {
	Metric string            `yaml:"metric"`
	Labels map[string]string `yaml:"labels"`
	Path   string            `yaml:"path"`
}

// UnmarshalText reads the one word.
func (l *LoadEntry) UnmarshalText(text []byte) error {
	if word := strings.TrimSpace(string(text)); !strings.EqualFold(word, "cpu") {
		l.Metric = word
	}
	return nil
}

// service returns the service that the keys describe, or nil for a batch job.
func (k ServiceKeys) service() (*ServiceSpec, error) {
	switch kind := strings.ToLower(strings.TrimSpace(k.Kind)); kind {
	case "", "batch":
		if !reflect.DeepEqual(k, ServiceKeys{Kind: k.Kind}) {
			return nil, Invalid.Errorf("replicas, target_utilisation, capacity, drain, port, health and load " +
				"are for services; add kind: service")
		}
		return nil, nil
	case "service":
	default:
		return nil, Invalid.Errorf("kind: %.40q is neither batch nor service", k.Kind)
	}
	spec := &ServiceSpec{
		Min: 1, Target: float64(k.Target), Capacity: k.Capacity, Drain: defaultDrain, Port: k.Port,
		Health: k.Health.check(), Load: LoadSource(k.Load),
	}
	if k.Drain != nil {
		spec.Drain = *k.Drain
	}
	if k.Replicas != nil && k.Replicas.Min != nil {
		spec.Min = *k.Replicas.Min
	}
	spec.Max = spec.Min
	if k.Replicas != nil && k.Replicas.Max != nil {
		spec.Max = *k.Replicas.Max
	}
	return spec, ValidateReplicas(spec.Min, spec.Max) // before a written 0 is taken for the default
}
