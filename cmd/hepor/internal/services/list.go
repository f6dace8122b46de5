package services

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newServicesCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "services",
		Short:   "List services",
		Long:    "Services lists everybody's jobs of the kind service, oldest first.",
		Example: "  hepor services\n  hepor services --json",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			services, err := c.Services(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, services, func(out *console.Table) {
				out.Row("ID", "NAME", "USER", "HEALTHY", "REPLICAS", "LOAD", "REVISION", "ENERGY", "HOSTS", "NOTE")
				out.Optional("ENERGY", "REVISION", "USER")
				for _, s := range services {
					out.Row(s.ID, s.Name, s.Owner, s.Healthy, console.Range(s.Min, s.Max), formatLoad(s.Load), s.Revision,
						console.OrBlank(s.Energy), console.Abridge(replicaHosts(s)), cmp.Or(describeUpdate(s), s.Waiting))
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

func formatLoad(load *float64) string {
	if load == nil {
		return console.Blank
	}
	return strconv.FormatFloat(*load, 'f', 2, 64)
}

func describeUpdate(service protocol.Service) string {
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
