package protocol

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"
)

// MaxReplicas bounds ServiceSpec.Max.
const MaxReplicas = 1000

// The defaults of a service.
const (
	defaultTarget      = 0.8
	defaultDrain       = Duration(10 * time.Second)
	defaultInterval    = Duration(2 * time.Second)
	defaultTimeout     = Duration(2 * time.Second)
	defaultFailures    = 3
	defaultStartWithin = Duration(5 * time.Minute)
	defaultMetricsPath = "/metrics"
)

const (
	minInterval      = Duration(100 * time.Millisecond)
	maxWait          = Duration(time.Hour)
	maxFailures      = 100
	maxModels        = 256
	maxServiceLabels = 16
	maxWord          = 1024
)

// ServiceSpec makes a job a service: its tasks are replicas, which run until they are retired or the job is cancelled.
type ServiceSpec struct {
	Min int `json:"min_replicas"`
	Max int `json:"max_replicas"`
	// Target is the share of their capacity up to which the replicas are to be loaded, from 0 to 1.
	Target float64 `json:"target_utilisation"`
	// Capacity is the load that one replica can serve on each model of host. Where it is missing it is learnt.
	Capacity map[string]float64 `json:"capacity,omitempty"`
	// Drain is the time from a replica's leaving discovery until it is asked to stop.
	Drain Duration `json:"drain_s"`

	// Port is where a container or VM listens inside. Without it, and as a process, a replica listens on the port that
	// its host gives it in the variables PORT and HEPOR_PORT.
	Port   uint16      `json:"port,omitempty"`
	Health HealthCheck `json:"health"`
	Load   LoadSource  `json:"load,omitzero"`
}

// HealthKind is how a replica is probed.
type HealthKind string

// The kinds of health check.
const (
	// HealthTCP passes if the replica's port takes a connection.
	HealthTCP HealthKind = "tcp"
	// HealthHTTP passes if a GET is answered with a status from 200 to 399.
	HealthHTTP HealthKind = "http"
	// HealthCommand passes if a command exits with 0.
	HealthCommand HealthKind = "command"
	// HealthNone takes a replica to be healthy for as long as it runs.
	HealthNone HealthKind = "none"
)

// HealthCheck says when a replica is fit for requests.
type HealthCheck struct {
	Kind    HealthKind `json:"kind"`
	Path    string     `json:"path,omitempty"`
	Command []string   `json:"command,omitempty"`

	Interval Duration `json:"interval_s"`
	Timeout  Duration `json:"timeout_s"`
	// Failures is how many probes in a row must fail before a healthy replica is restarted.
	Failures int `json:"failures"`
	// StartWithin is how long a new replica has to pass its first probe.
	StartWithin Duration `json:"start_within_s"`
}

// LoadSource says what a replica's load is. The zero value means the cores that it uses.
type LoadSource struct {
	// Metric names a gauge, whose value is the load, or a counter, whose rise per second is. All its series that have
	// the Labels are added up.
	Metric string            `json:"metric,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// Path is where the replica's port serves metrics, in Prometheus's text format.
	Path string `json:"path,omitempty"`
}

// ReplicaHealth is the result of a replica's health checks. It is empty until one has passed.
type ReplicaHealth string

// The verdicts.
const (
	Healthy   ReplicaHealth = "healthy"
	Unhealthy ReplicaHealth = "unhealthy"
)

// ReplicaReport is an agent's report on a replica.
type ReplicaReport struct {
	// Address is where clients reach the replica, as host:port.
	Address string        `json:"address,omitempty"`
	Health  ReplicaHealth `json:"health,omitempty"`
	// Failure says why the probes fail. It quotes nothing of the job or of its answers.
	Failure string `json:"failure,omitempty"`
}

// withDefaults returns a copy with the defaults filled in, or nil for nil. Drain is left as it is, since zero is a
// valid value.
func (s *ServiceSpec) withDefaults() *ServiceSpec {
	if s == nil {
		return nil
	}
	full := *s
	full.Min = cmp.Or(s.Min, 1)
	full.Max, full.Target = cmp.Or(s.Max, full.Min), cmp.Or(s.Target, defaultTarget)
	h := &full.Health
	h.Kind, h.Failures = cmp.Or(h.Kind, HealthTCP), cmp.Or(h.Failures, defaultFailures)
	h.Interval, h.Timeout = cmp.Or(h.Interval, defaultInterval), cmp.Or(h.Timeout, defaultTimeout)
	h.StartWithin = cmp.Or(h.StartWithin, defaultStartWithin)
	if s.Load.Metric != "" {
		full.Load.Path = cmp.Or(s.Load.Path, defaultMetricsPath)
	}
	return &full
}

// ValidateReplicas reports why a service cannot have these bounds.
func ValidateReplicas(minReplicas, maxReplicas int) error {
	switch {
	case minReplicas < 1:
		return Invalid.Errorf("replicas: the minimum must be at least 1, for a service without replicas shows no load")
	case maxReplicas < minReplicas:
		return Invalid.Errorf("replicas: the maximum of %d is under the minimum of %d", maxReplicas, minReplicas)
	case maxReplicas > MaxReplicas:
		return Invalid.Errorf("replicas: %d is over the limit of %d", maxReplicas, MaxReplicas)
	}
	return nil
}

func (s *JobSpec) validateService() error {
	service := s.Service
	switch {
	case service == nil:
		return nil
	case s.Tasks != 1 || s.Gang || !s.Array.IsZero():
		return Invalid.Errorf("tasks, gang and array are for batch jobs; a service has replicas")
	case s.TimeLimit != 0 || s.Estimate != 0:
		return Invalid.Errorf("time_limit and estimate are for batch jobs; a service runs until it is cancelled")
	case len(s.Ports) > 0:
		return Invalid.Errorf("ports: each replica gets a port of its own; write the one inside as, say, port: 80")
	case s.Restartable != nil:
		return Invalid.Errorf("restartable: a replica moves by being replaced, and takes no checkpoint")
	case s.Maintenance:
		return Invalid.Errorf("maintenance: a service cannot run on drained hosts")
	case service.Port != 0 && slices.Equal(s.Platforms, []Platform{Process}):
		return Invalid.Errorf("port: replicas that are processes may share a host, so each must listen on $PORT")
	case service.Health.Kind == HealthCommand && !slices.Equal(s.Platforms, []Platform{Process}):
		return Invalid.Errorf("health: a command runs on the host, so it checks only processes; use http or tcp")
	case !(service.Target >= 0.01 && service.Target <= 1):
		return Invalid.Errorf("target_utilisation: must be between 1%% and 100%%")
	case service.Drain < 0 || service.Drain > maxWait:
		return Invalid.Errorf("drain: must be between 0 and %v", maxWait)
	case len(service.Capacity) > maxModels:
		return Invalid.Errorf("capacity: %d models are over the limit of %d", len(service.Capacity), maxModels)
	}
	for model, load := range service.Capacity {
		if !printable(model) || !(load > 0) || math.IsInf(load, 0) {
			return Invalid.Errorf("capacity: give each model of host a load of more than 0")
		}
	}
	return cmp.Or(ValidateReplicas(service.Min, service.Max), service.Health.validate(), service.Load.validate())
}

// requestPath reports whether a path can stand in an HTTP request as it is.
func requestPath(path string) bool {
	odd := func(b byte) bool { return b <= ' ' || b > '~' }
	return path != "" && path[0] == '/' && len(path) <= maxWord && !slices.ContainsFunc([]byte(path), odd)
}

const notRequestPath = "is not a path such as /%s; it starts with / and has no spaces or unescaped accents"

func (h *HealthCheck) validate() error {
	switch {
	case !slices.Contains([]HealthKind{HealthTCP, HealthHTTP, HealthCommand, HealthNone}, h.Kind):
		return Invalid.Errorf("health: %.40q is none of tcp, http, command and none", h.Kind)
	case h.Kind == HealthHTTP && !requestPath(h.Path):
		return Invalid.Errorf("health.http: %.80q "+notRequestPath, h.Path, "health")
	case h.Kind == HealthCommand && (len(h.Command) == 0 || h.Command[0] == ""):
		return Invalid.Errorf("health.command: give a command")
	case h.Kind != HealthHTTP && h.Path != "" || h.Kind != HealthCommand && len(h.Command) > 0:
		return Invalid.Errorf("health: give only one of http, tcp and command")
	case h.Interval < minInterval || h.Interval > maxWait:
		return Invalid.Errorf("health.interval: must be between %v and %v", minInterval, maxWait)
	case h.Timeout < minInterval || h.Timeout > Duration(time.Minute):
		return Invalid.Errorf("health.timeout: must be between %v and 1m", minInterval)
	case h.Failures < 1 || h.Failures > maxFailures:
		return Invalid.Errorf("health.failures: must be between 1 and %d", maxFailures)
	case h.StartWithin < Duration(time.Second) || h.StartWithin > 24*maxWait:
		return Invalid.Errorf("health.start_within: must be between 1s and 24h")
	}
	return nil
}

// metricName reports whether Prometheus takes a name for a metric or a label.
func metricName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_:"
	return name != "" && strings.Contains(letters, name[:1]) && strings.Trim(name, letters+"0123456789") == ""
}

func (l *LoadSource) validate() error {
	switch {
	case l.Metric == "" && (l.Path != "" || len(l.Labels) > 0):
		return Invalid.Errorf("load: path and labels need a metric")
	case l.Metric == "":
		return nil
	case len(l.Metric) > maxWord || !metricName(l.Metric):
		return Invalid.Errorf("load: %.80q is not the name of a metric, such as http_requests_total; "+
			"a counter needs no rate(), and labels go under load.labels", l.Metric)
	case !requestPath(l.Path):
		return Invalid.Errorf("load.path: %.80q "+notRequestPath, l.Path, "metrics")
	case len(l.Labels) > maxServiceLabels:
		return Invalid.Errorf("load.labels: %d are over the limit of %d", len(l.Labels), maxServiceLabels)
	}
	for name := range l.Labels {
		if !metricName(name) {
			return Invalid.Errorf("load.labels: a label's name has only letters, digits and _")
		}
	}
	return nil
}

func (s *ServiceSpec) eachText(visit func(string)) {
	if s == nil {
		return
	}
	Variant{Command: s.Health.Command}.eachText(visit)
	for name, value := range s.Load.Labels {
		visit(name)
		visit(value)
	}
	for model := range s.Capacity {
		visit(model)
	}
}

// AsRun returns s without what only the controllers act on. Two specs that are equal in this start the same replica.
func (s JobSpec) AsRun() JobSpec {
	if service := s.Service; service != nil {
		s.Priority, s.Hold, s.After, s.Begin = 0, false, Dependencies{}, time.Time{}
		s.Service = &ServiceSpec{Port: service.Port, Health: service.Health, Load: service.Load}
	}
	return s
}
