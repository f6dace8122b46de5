package jobspec

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func addServiceFlags(j Flags) {
	j.Key("kind", "kind", "batch, which ends, or service, which keeps running (default batch)")
	j.Key("replicas", "range", "how many replicas a service has, such as 2 or 1-8 (default 1)")
	j.Key("target-utilisation", "share", "how far a service's replicas are to be loaded (default 80%)")
	j.Key("health", "check", "a service's health check: a path such as /health, tcp or none (default tcp)")
	j.Key("load", "metric", "a service's load: cpu, or a metric that it serves at /metrics (default cpu)")
}

func showServiceSpec(out *console.Table, spec *protocol.JobSpec) {
	service := spec.Service
	if service == nil {
		return
	}
	out.Row("kind:", "service")
	out.Row("replicas:", console.Range(service.Min, service.Max))
	out.Row("target_utilisation:", fmt.Sprintf("%.4g%%", 100*service.Target))
	if service.Port != 0 {
		out.Row("port:", service.Port)
	}
	health := service.Health
	check := strings.TrimSpace(fmt.Sprint(health.Kind, " ", health.Path, console.ShellQuote(health.Command)))
	if health.Kind != protocol.HealthNone {
		check += fmt.Sprintf(", every %v with a timeout of %v; restarted after %s, or if not healthy within %v",
			health.Interval, health.Timeout, english.Plural(health.Failures, "failure", ""), health.StartWithin)
	}
	out.Row("health:", check)
	load := "cpu"
	if source := service.Load; source.Metric != "" {
		load = source.Metric + " at " + source.Path
		if len(source.Labels) > 0 {
			load += ", with " + formatPairs(source.Labels)
		}
	}
	out.Row("load:", load)
	if len(service.Capacity) > 0 {
		out.Row("capacity:", formatPairs(service.Capacity))
	}
	out.Row("drain:", service.Drain)
}

func formatPairs[T any](values map[string]T) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, fmt.Sprintf("%s=%v", key, values[key]))
	}
	return console.Join(pairs)
}
