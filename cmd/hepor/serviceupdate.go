package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { serviceCommands = append(serviceCommands, newServiceUpdateCommand, newRollBackCommand) }

func newServiceUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update SERVICE FILE [ARG...]",
		Short: "Replace a service's replicas by those of a new job file",
		Long: "Update starts a new replica, waits until it is healthy, and only then retires an old one. It stops at the\n" +
			"first new replica that fails, and exits with 1. Ctrl-C ends the wait, not the update.",
		Example: "  hepor service update web web.yaml\n  hepor service update web web.yaml --image web:1.4 --detach",
	}
	source := newJobSource(cmd)
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); len(args) < 2 || dash == 0 || dash == 1 {
			return errors.New("give the service, then its new job file")
		}
		return nil
	}
	return rolling(cmd, func(c *client.Client, id protocol.JobID, args []string) (protocol.Service, error) {
		spec, err := source.complete(cmd, args)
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
	return rolling(cmd, func(c *client.Client, id protocol.JobID, _ []string) (protocol.Service, error) {
		return c.RollBack(cmd.Context(), id)
	})
}

// rolling sets up a command that begins an update and waits for its end.
func rolling(cmd *cobra.Command, begin func(*client.Client, protocol.JobID, []string) (protocol.Service, error),
) *cobra.Command {
	detach := reporting(cmd).Flags().Bool("detach", false, "do not wait for the replicas to be replaced")
	return aboutService(cmd, func(cmd *cobra.Command, c *client.Client, id protocol.JobID, args []string) error {
		service, err := begin(c, id, args)
		if err != nil {
			return err
		}
		revision, news := service.Revision, &teller{cmd: cmd, subject: fmt.Sprint("service ", id)}
		if !*detach && service.Updating {
			tell := func(s protocol.Service) {
				news.tellWait(cmp.Or(s.WaitReason, protocol.WaitReason{Waiting: updateWords(s)}))
			}
			news.tell(updateWords(service)) // the first new replica has hardly had time to be placed
			if service, err = patient(cmd, c).WaitUpdate(cmd.Context(), id, tell); err != nil {
				return err
			}
		}
		switch {
		case service.Halted != "":
			err = fmt.Errorf(`%s; "hepor explain %d" says more, and "hepor service rollback %d" undoes what was done`,
				updateWords(service), id, id)
		case service.State.Ended() || len(service.Replicas) == 0:
			err = fmt.Errorf("service %d was cancelled", id)
		case service.Revision != revision:
			err = fmt.Errorf("service %d was changed meanwhile, to revision %d", id, service.Revision)
		}
		return errors.Join(err, report(cmd, service, func(out *sheet) {
			if err == nil {
				out.line("service %d: %s", id, cmp.Or(updateWords(service), fmt.Sprint("all replicas run revision ", revision)))
			}
		}))
	})
}
