package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() {
	register(groupJobs, newServicesCommand)
	registerJobFeature(addServiceFlags, showServiceSpec)
}

func newServicesCommand() *cobra.Command {
	return reporting(&cobra.Command{
		Use:     "services",
		Short:   "List services",
		Long:    "Services lists everybody's jobs of the kind service, oldest first.",
		Example: "  hepor services\n  hepor services --json",
		Args:    cobra.NoArgs,
		RunE: connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			services, err := c.Services(cmd.Context())
			if err != nil {
				return err
			}
			return report(cmd, services, func(out *sheet) {
				out.row("ID", "NAME", "USER", "HEALTHY", "REPLICAS", "LOAD", "REVISION", "ENERGY", "HOSTS", "NOTE")
				out.spares("ENERGY", "REVISION", "USER")
				for _, s := range services {
					out.row(s.ID, s.Name, s.Owner, s.Healthy, boundsWords(s.Min, s.Max), loadWords(s.Load), s.Revision,
						orBlank(s.Energy), abridged(replicaHosts(s)), cmp.Or(updateWords(s), s.Waiting))
				}
			})
		}),
	})
}

func replicaHosts(service protocol.Service) []protocol.HostName {
	var hosts []protocol.HostName
	for _, replica := range service.Replicas {
		if replica.State != protocol.ReplicaWaiting {
			hosts = append(hosts, replica.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func boundsWords(least, most int) string {
	if least == most {
		return strconv.Itoa(least)
	}
	return fmt.Sprintf("%d-%d", least, most)
}

func loadWords(load *float64) string {
	if load == nil {
		return blank
	}
	return strconv.FormatFloat(*load, 'f', 2, 64)
}

func updateWords(service protocol.Service) string {
	if service.Halted != "" {
		return "the update has stopped, because " + service.Halted
	}
	if !service.Updating {
		return ""
	}
	left := 0
	for _, replica := range service.Replicas {
		if replica.State == protocol.ReplicaHealthy && replica.Revision != service.Revision {
			left++
		}
	}
	return fmt.Sprintf("updating to revision %d, with %s to replace", service.Revision,
		english.Plural(left, "replica", ""))
}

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
