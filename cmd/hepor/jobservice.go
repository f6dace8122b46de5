package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

func init() { registerJobFeature(addServiceFlags, showServiceSpec) }

func addServiceFlags(j jobFlags) {
	j.key("kind", "kind", "batch, which ends, or service, which keeps running (default batch)")
	j.key("replicas", "range", "how many replicas a service has, such as 2 or 1-8 (default 1)")
	j.key("target-utilisation", "share", "how far a service's replicas are to be loaded (default 80%)")
	j.key("health", "check", "a service's health check: a path such as /health, tcp or none (default tcp)")
	j.key("load", "metric", "a service's load: cpu, or a metric that it serves at /metrics (default cpu)")
}

func showServiceSpec(out *sheet, spec *protocol.JobSpec) {
	service := spec.Service
	if service == nil {
		return
	}
	out.row("kind:", "service")
	out.row("replicas:", boundsWords(service.Min, service.Max))
	out.row("target_utilisation:", fmt.Sprintf("%.4g%%", 100*service.Target))
	if service.Port != 0 {
		out.row("port:", service.Port)
	}
	health := service.Health
	check := strings.TrimSpace(fmt.Sprint(health.Kind, " ", health.Path, shellWords(health.Command)))
	if health.Kind != protocol.HealthNone {
		check += fmt.Sprintf(", every %v with a timeout of %v; restarted after %s, or if not healthy within %v",
			health.Interval, health.Timeout, english.Plural(health.Failures, "failure", ""), health.StartWithin)
	}
	out.row("health:", check)
	load := "cpu"
	if source := service.Load; source.Metric != "" {
		load = source.Metric + " at " + source.Path
		if len(source.Labels) > 0 {
			load += ", with " + pairWords(source.Labels)
		}
	}
	out.row("load:", load)
	if len(service.Capacity) > 0 {
		out.row("capacity:", pairWords(service.Capacity))
	}
	out.row("drain:", service.Drain)
}

func pairWords[T any](values map[string]T) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", key, values[key]))
	}
	return joined(pairs)
}
