package cluster

import (
	"cmp"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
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
	cmd.AddCommand(newRestoreStatusCommand(), newRestoreResumeCommand())
	return cmd
}

// afterRestore says what a restored cluster does about all that has happened since its backup.
func afterRestore(config controller.Config) string {
	clientFile := cmp.Or(config.ClientFile, filepath.Join(cmp.Or(config.DataDir, "/var/lib/hepor"), "client.yaml"))
	return `The backup does not know what has happened since, so at its start the cluster:
  - adopts the tasks that hosts still run. Those of later jobs are listed under the owner "(restore)".
  - holds the jobs that may already have run.
  - skips every job ID that may have been given out.
  - freezes power.
  - suspends logins and all of the backup's tokens, and writes a new administrator's client file:
    ` + clientFile + `

With that file:
  hepor restore status          # what is held and adopted, and which hosts have not reported
  hepor host remove NAME        # again, for each host removed since the backup, before any job is started
  hepor user remove NAME        # likewise, and "hepor user role" and "hepor token revoke"
  hepor restore resume access   # ends the suspension
  hepor cancel ID               # each held job that has run already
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
		out.Line(`Held jobs: %s. Cancel those that have run already, then run "hepor restore resume jobs".`,
			console.Join(status.Held))
	}
	if status.PowerFrozen {
		out.Line(`Power is frozen until "hepor power thaw".`)
	}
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
		Use:     "jobs",
		Short:   "Release the jobs that the restore has held",
		Long:    "First cancel those that have run since the backup, or they run again.",
		Example: "  hepor restore resume jobs",
		Args:    cobra.NoArgs,
		RunE: cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			return c.ResumeJobs(cmd.Context())
		}),
	})
	return cmd
}
