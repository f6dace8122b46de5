package api

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

// metricsPath is answered by each controller for itself, so that the loss of the leader shows. Only the leader adds the
// cluster's metrics, so that sums over all controllers count them once.
const metricsPath = "/metrics"

// metric is a family of samples.
type metric struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func gauge(name, help string, labels ...string) *metric {
	return &metric{prometheus.NewDesc("hepor_"+name, help, labels, nil), prometheus.GaugeValue}
}

func counter(name, help string, labels ...string) *metric {
	return &metric{prometheus.NewDesc("hepor_"+name+"_total", help, labels, nil), prometheus.CounterValue}
}

var (
	controllerInfo      = gauge("controller_info", "Always 1.", "name", "version")
	controllerLeads     = gauge("controller_leader", "Whether this controller is the leader.")
	controllerHasLeader = gauge("controller_has_leader", "Whether this controller knows of a leader.")
)

// samples are one scrape's. They are plain values, so that taking them holds up the state as little as possible.
type samples []sample

type sample struct {
	*metric
	value  float64
	labels []string
}

func (s *samples) add(m *metric, value float64, labels ...string) {
	*s = append(*s, sample{m, value, labels})
}

func (s *samples) flag(m *metric, set bool, labels ...string) {
	if set {
		s.add(m, 1, labels...)
	} else {
		s.add(m, 0, labels...)
	}
}

// Describe implements prometheus.Collector, as one whose families vary.
func (samples) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s samples) Collect(into chan<- prometheus.Metric) {
	for _, next := range s {
		made, err := prometheus.NewConstMetric(next.desc, next.kind, next.value, next.labels...)
		if err != nil {
			made = prometheus.NewInvalidMetric(next.desc, err)
		}
		into <- made
	}
}

// metricsHandler serves Prometheus.
type metricsHandler struct {
	core core.Core
}

func (h *metricsHandler) routes(r *router) {
	route(r, "GET "+metricsPath, protocol.RoleViewer, "scraping metrics", h.metrics)
}

type metricsInput struct {
	Hosts bool `query:"hosts" default:"true" doc:"Whether to give each host's metrics too."`
}

func (h *metricsHandler) metrics(c call, in *metricsInput) (*huma.StreamResponse, error) {
	var taken samples
	leader, led := h.core.Leader()
	leads := led && leader.Name == h.core.Self().Name
	if leads {
		ctx, cancel := context.WithTimeout(c, 5*time.Second)
		defer cancel()
		err := h.core.Read(ctx, func(view core.View) { taken.cluster(view, in.Hosts) })
		led, leads = err == nil, err == nil // it has lost its majority, and does not know yet
	}
	taken.add(controllerInfo, 1, h.core.Self().Name, version.String())
	taken.flag(controllerLeads, leads)
	taken.flag(controllerHasLeader, led)
	registry := prometheus.NewRegistry()
	registry.MustRegister(taken, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		r, w := humago.Unwrap(ctx)
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	}}, nil
}
