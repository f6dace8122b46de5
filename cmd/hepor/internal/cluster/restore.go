package cluster

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/protocol"
)

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an unused data folder from a backup",
		Long: "Stop all of the old controllers first. This needs the cluster's seal key. Then start the controller, " +
			"and join others with empty data folders.\n\n" + afterRestore(controller.Config{}),
		Example: "  hepor restore hepor.backup --key-file /root/seal.key\n" +
			"  hepor controller run --key-file /root/seal.key",
		Args: cobra.ExactArgs(1),
	}
	load := cli.ControllerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load()
		if err != nil {
			return err
		}
		info, err := controller.Restore(args[0], config)
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Restored %s. Start it with \"hepor controller run\".\n\n%s",
				describeBackup(info), afterRestore(config))
		}
		return err
	}
	cmd.AddCommand(newRestoreStatusCommand(), newRestoreDoneCommand(), newRestoreResumeCommand())
	return cmd
}

// afterRestore says what a restored cluster does about all that has happened since its backup.
func afterRestore(config controller.Config) string {
	clientFile := cmp.Or(config.ClientFile, filepath.Join(cmp.Or(config.DataDir, "/var/lib/hepor"), "client.yaml"))
	return `The backup does not know what has happened since, so at its start the cluster:
  - adopts the tasks that hosts still run. Those of later jobs are listed under the owner "(restore)".
  - holds the jobs that may already have run, also those that were on hold at the backup.
  - skips every job ID that may have been given out.
  - freezes power.
  - suspends logins and all of the backup's tokens, and writes a new administrator's client file:
    ` + clientFile + `
    That cuts off each "hepor run". A task that still needs its stdin cannot get the rest, and is stopped with an event.

With that file:
  hepor restore status          # what is held and adopted, and which hosts have not reported
  hepor host remove NAME        # again, for each host removed since the backup, before any job is started
  hepor user remove NAME        # likewise, and "hepor user role" and "hepor token revoke"
  hepor restore resume access   # ends the suspension
  hepor restore done ID         # each held job that has succeeded already, so that its dependents go on
  hepor cancel ID               # each that has failed, or was cancelled
  hepor restore resume jobs     # releases the rest; "hepor update ID --hold=false" releases one
  hepor power thaw
`
}

func newRestoreStatusCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:     "status",
		Short:   "Show what the last restore has left to decide",
		Example: "  hepor restore status",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.RestoreStatus(cmd.Context())
			if err != nil {
				return err
			}
			return console.Report(cmd, status, func(out *console.Table) { showRestore(out, status) })
		}),
	})
}

func showRestore(out *console.Table, status protocol.RestoreStatus) {
	if status.Restored.IsZero() {
		out.Line("The cluster has not been restored.")
		return
	}
	out.Line("The cluster was restored at %s.", console.Time(status.Restored))
	if len(status.Unheard) > 0 {
		out.Line("Hosts that have not reported, and may still run tasks of held jobs: %s.", console.Join(status.Unheard))
	}
	if len(status.Adopted) > 0 {
		out.Line(`Adopted jobs that still run: %s. "hepor cancel ID" ends one.`, console.Join(status.Adopted))
	}
	if status.AccessSuspended {
		out.Line(`Logins and the backup's tokens are suspended. Remove the users, tokens and hosts that were removed ` +
			`since the backup, then run "hepor restore resume access".`)
	}
	if len(status.Held) > 0 {
		out.Line(`Held jobs, which may have run: %s. Use "hepor restore done ID" for those that succeeded and `+
			`"hepor cancel ID" for those that ended otherwise, then run "hepor restore resume jobs".`,
			console.Join(status.Held))
	}
	if len(status.HeldBefore) > 0 {
		out.Line("Of those, these have a hold of their own, and will keep it: %s.", console.Join(status.HeldBefore))
	}
	if status.PowerFrozen {
		out.Line(`Power is frozen until "hepor power thaw".`)
	}
}

func newRestoreDoneCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:   "done ID[_INDEXES]...",
		Short: "End held jobs, or some of their tasks, as succeeded",
		Long: "This is for work that succeeded after the backup. Its waiting tasks succeed without being run, and jobs " +
			"that depend on them go on. Tasks that run are left alone.",
		Example: "  hepor restore done 12 13\n  hepor restore done 12_7 12_20-29",
		Args:    cobra.MinimumNArgs(1),
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, args []string) error {
			ids, indexes, err := jobclient.ParseTasks(args)
			if err != nil {
				return err
			}
			return jobclient.ChangeJobs(cmd, len(ids), func(i int) (protocol.Job, error) {
				return c.MarkDone(cmd.Context(), ids[i], indexes[i])
			})
		}),
	})
}

func newRestoreResumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "End what a restore has stopped",
		Example: "  hepor restore resume access\n  hepor restore resume jobs",
	}
	cmd.AddCommand(&cobra.Command{
		Use:     "access",
		Short:   "Let in the backup's tokens, and logins",
		Long:    "First remove the users, tokens and hosts that were removed since the backup: the cluster has them again.",
		Example: "  hepor restore resume access",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			return c.ResumeAccess(cmd.Context())
		}),
	}, &cobra.Command{
		Use:   "jobs",
		Short: "Release the jobs that the restore has held",
		Long: `First end those that have run since the backup, with "hepor restore done" or "hepor cancel", or they ` +
			"run again. A job that was on hold at the backup gets that hold back.",
		Example: "  hepor restore resume jobs",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			return c.ResumeJobs(cmd.Context())
		}),
	})
	return cmd
}
