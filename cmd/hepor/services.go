package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "services", newServicesCommand) }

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
