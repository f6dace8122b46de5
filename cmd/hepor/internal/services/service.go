package services

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

func newServiceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "service",
		Short: "Show, scale, update or find one service",
		Long: "A service is a job that keeps running. \"hepor submit\" starts it and \"hepor cancel\" ends it.\n" +
			"SERVICE is its ID, the name of one of your own, or OWNER/NAME.",
		Example: "  hepor submit --kind service --replicas 1-4 --name web -- ./server\n  hepor service show web",
	}
	for _, build := range serviceCommands {
		cmd.AddCommand(build())
	}
	return cmd
}

// serviceAction is what a command does with a service. It gets the arguments after the service's name.
type serviceAction func(*cobra.Command, *client.Client, protocol.JobID, []string) error

// withOwnService sets up a command whose first argument names a service. A bare name is one of the user's own: anybody
// can give a service any name, and would otherwise get the traffic or the update that was meant for another.
func withOwnService(cmd *cobra.Command, run serviceAction) *cobra.Command {
	return withService(cmd, false, run)
}

// withAnyService is withOwnService for a command that only shows a service, and so may take anybody's by its bare name.
func withAnyService(cmd *cobra.Command, run serviceAction) *cobra.Command {
	return withService(cmd, true, run)
}

func withService(cmd *cobra.Command, anyOwner bool, run serviceAction) *cobra.Command {
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
		id, err := findService(cmd, c, args[0], anyOwner)
		if err != nil {
			return err
		}
		return run(cmd, c, id, args[1:])
	})
	return cmd
}

// findService resolves a name to an ID. It tries, in order: an ID, the name of one of the user's own services,
// OWNER/NAME, and with anyOwner another user's bare name. A name with a slash never matches another user's bare name,
// which could be chosen to look like OWNER/NAME.
func findService(cmd *cobra.Command, c *client.Client, name string, anyOwner bool) (id protocol.JobID, err error) {
	if id.UnmarshalText([]byte(name)) == nil {
		return id, nil
	}
	services, err := c.Services(cmd.Context())
	if err != nil {
		return 0, err
	}
	me, err := c.Me(cmd.Context())
	if err != nil {
		return 0, err
	}
	var found, own, others []protocol.JobID
	for _, service := range services {
		switch {
		case string(service.Owner)+"/"+service.Name == name:
			found = append(found, service.ID)
		case service.Name != name:
		case service.Owner == me.Name && service.OwnerID == me.ID:
			own = append(own, service.ID)
		default:
			others = append(others, service.ID)
		}
	}
	if len(own) > 0 {
		found = own
	}
	if len(found) == 0 && anyOwner && !strings.Contains(name, "/") {
		found = others
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("the services %s are all named %q; give an ID", console.Abridge(found), name)
	case len(others) > 0:
		return 0, fmt.Errorf(`you have no service %q; give another user's as OWNER/NAME or by its ID, `+
			`which "hepor services" lists`, name)
	default:
		return 0, fmt.Errorf(`there is no service %q; "hepor services" lists them`, name)
	}
}

func newServiceShowCommand() *cobra.Command {
	return withAnyService(console.WithJSON(&cobra.Command{
		Use:     "show SERVICE",
		Short:   "Show a service and its replicas",
		Long:    "Show lists each replica with its host, address, health and load, and says why it was added.",
		Example: "  hepor service show web\n  hepor service show 12 --json",
		Args:    cobra.ExactArgs(1),
	}), func(cmd *cobra.Command, c *client.Client, id protocol.JobID, _ []string) error {
		service, err := c.Service(cmd.Context(), id)
		if err != nil {
			return err
		}
		return console.Report(cmd, service, func(out *console.Table) { showService(out, service) })
	})
}

func showService(out *console.Table, s protocol.Service) {
	out.Row("service:", fmt.Sprintf("%d, %s, of %s", s.ID, s.Name, s.Owner))
	out.Row("state:", s.State)
	out.Row("replicas:", fmt.Sprintf("%d healthy, of %s", s.Healthy, console.Range(s.Min, s.Max)))
	out.Row("load:", fmt.Sprintf("%s (%s), with a target of %.4g%%", formatLoad(s.Load), cmp.Or(s.Metric, "cores"),
		100*s.Target))
	out.Row("revision:", s.Revision)
	out.Row("restarts:", s.Restarts)
	out.Row("energy:", console.OrBlank(s.Energy))
	out.RowsIfSet([][2]string{{"update:", describeUpdate(s)}, {"waiting:", s.Waiting}})
	if len(s.Replicas) == 0 {
		return
	}
	out.Line("")
	out.Row("REPLICA", "STATE", "HOST", "ADDRESS", "REVISION", "TIME", "LOAD", "NOTE")
	out.Optional("TIME", "REVISION")
	for _, r := range s.Replicas {
		age := console.Blank
		if !r.Started.IsZero() {
			age = console.Duration(time.Since(r.Started))
		}
		out.Row(r.Task, r.State, console.OrBlank(r.Host), console.OrBlank(r.Address), console.OrBlank(r.Revision), age,
			formatLoad(r.Load),
			cmp.Or(r.Trouble, r.Cause))
	}
}

func newServiceScaleCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "scale SERVICE [REPLICAS]",
		Short: "Change a service's bounds or its target",
		Long: "Scale sets the range within which the number of replicas follows the load. One number fixes it.\n" +
			"No replica is restarted. The next update sets both to what its file says.",
		Example: "  hepor service scale web 2-8\n  hepor service scale web 3\n" +
			"  hepor service scale web --target-utilisation 60%",
		Args: cobra.RangeArgs(1, 2),
	})
	var target protocol.Utilisation
	cmd.Flags().Var(cli.TextFlag(&target, "share"), "target-utilisation", "how far the replicas are to be loaded")
	return withOwnService(cmd, func(cmd *cobra.Command, c *client.Client, id protocol.JobID, args []string) error {
		scale := protocol.Scale{Target: float64(target)}
		if len(args) > 0 {
			var bounds protocol.ReplicasEntry
			if err := bounds.UnmarshalText([]byte(args[0])); err != nil {
				return err
			}
			scale.Min, scale.Max = *bounds.Min, *bounds.Max
			if err := protocol.ValidateReplicas(scale.Min, scale.Max); err != nil {
				return err
			}
		} else if target == 0 {
			return cli.UsageError(cmd, errors.New("give a number or range of replicas, or --target-utilisation"))
		}
		s, err := c.ScaleService(cmd.Context(), id, scale)
		if err != nil {
			return err
		}
		return console.Report(cmd, s, func(out *console.Table) {
			out.Line("service %d: replicas %s, target %.4g%%", s.ID, console.Range(s.Min, s.Max), 100*s.Target)
		})
	})
}
