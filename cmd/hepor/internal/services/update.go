package services

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/protocol"
)

func newServiceUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update SERVICE FILE [ARG...]",
		Short: "Replace a service's replicas by those of a new job file",
		Long: "Update starts a new replica, waits until it is healthy, and only then retires an old one. It stops at the\n" +
			"first new replica that fails, and exits with 1. Ctrl-C ends the wait, not the update.",
		Example: "  hepor service update web web.yaml\n  hepor service update web web.yaml --image web:1.4 --detach",
	}
	source := jobspec.NewSource(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); len(args) < 2 || dash == 0 || dash == 1 {
			return errors.New("give the service, then its new job file")
		}
		return nil
	}
	return withRollingUpdate(cmd, func(c *client.Client, id protocol.JobID, args []string) (protocol.Service, error) {
		spec, err := source.ReadForSubmit(cmd, args)
		if err != nil {
			return protocol.Service{}, err
		}
		return c.UpdateService(cmd.Context(), id, spec)
	})
}

func newRollBackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback SERVICE",
		Short: "Go back to the revision before the last update",
		Long: "Rollback undoes an update that is complete, under way or stopped, by the same steps as an update.\n" +
			"Ctrl-C ends the wait, not the rollback.",
		Example: "  hepor service rollback web",
		Args:    cobra.ExactArgs(1),
	}
	return withRollingUpdate(cmd, func(c *client.Client, id protocol.JobID, _ []string) (protocol.Service, error) {
		return c.RollBack(cmd.Context(), id)
	})
}

// withRollingUpdate sets up a command that begins an update and waits for its end.
func withRollingUpdate(cmd *cobra.Command, begin func(*client.Client, protocol.JobID, []string) (protocol.Service,
	error),
) *cobra.Command {
	detach := console.WithJSON(cmd).Flags().Bool("detach", false, "do not wait for the replicas to be replaced")
	return withOwnService(cmd, func(cmd *cobra.Command, c *client.Client, id protocol.JobID, args []string) error {
		service, err := begin(c, id, args)
		if err != nil {
			return err
		}
		revision, printer := service.Revision, console.NewProgressPrinter(cmd, fmt.Sprint("service ", id))
		if !*detach && service.Updating {
			onPoll := func(s protocol.Service) {
				printer.PrintWait(cmp.Or(s.WaitReason, protocol.WaitReason{Waiting: describeUpdate(s)}))
			}
			printer.Print(describeUpdate(service)) // the first new replica has hardly had time to be placed
			service, err = cli.Retrying(cmd, c).WaitUpdate(cmd.Context(), id, onPoll)
			if err != nil {
				return err
			}
		}
		switch {
		case service.Halted != "":
			err = fmt.Errorf(`%s; "hepor explain %d" says more, and "hepor service rollback %d" undoes what was done`,
				describeUpdate(service), id, id)
		case service.State.Ended() || len(service.Replicas) == 0:
			err = fmt.Errorf("service %d was cancelled", id)
		case service.Revision != revision:
			err = fmt.Errorf("service %d was changed meanwhile, to revision %d", id, service.Revision)
		}
		return errors.Join(err, console.Report(cmd, service, func(out *console.Table) {
			if err == nil {
				out.Line("service %d: %s", id, cmp.Or(describeUpdate(service), fmt.Sprint("all replicas run revision ", revision)))
			}
		}))
	})
}
