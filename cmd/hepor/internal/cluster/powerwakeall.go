package cluster

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/protocol"
)

func newWakeAllCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wake-all",
		Short: "Wake every host and keep it on",
		Long: "Wake-all holds every host on, whatever held it before, and tries faulty ones again. Boots are staggered.\n" +
			"\"hepor host resume --all\" hands the hosts back to Hepor.\n\n" +
			"With --offline it needs no controller: it asks the BMCs from here, with the passwords in a backup.\n" +
			"Wake-on-LAN then reaches only the hosts on a subnet of this machine.",
		Example: "  hepor power wake-all --for 8h\n  hepor power wake-all --offline hepor.backup --key-file seal.key",
		Args:    cobra.NoArgs,
	}
	var span protocol.Duration
	cmd.Flags().Var(cli.TextFlag(&span, "duration"), "for", "how long to keep them on (default: until resumed)")
	backup := cmd.Flags().String("offline", "", "wake the hosts in this backup `file`, without a controller")
	load := cli.ControllerFlags(cmd)
	cmd.Flags().Lookup("name").Hidden = true
	cmd.MarkFlagsMutuallyExclusive("for", "offline")
	online := cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		err := c.WakeAll(cmd.Context(), span)
		if err == nil {
			console.Progress(cmd, `all hosts are held on; "hepor hosts" shows them waking`)
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *backup == "" && cmd.Flags().Changed("key-file") {
			return cli.UsageError(cmd, errors.New("--key-file goes with --offline BACKUP"))
		} else if *backup == "" {
			return online(cmd, args)
		}
		config, err := load()
		if err != nil {
			return err
		}
		return controller.WakeOffline(cmd.Context(), *backup, config, func(host protocol.HostName, err error) {
			if err != nil {
				console.Progress(cmd, "%s: %v", host, err)
			} else {
				console.Progress(cmd, "%s: told to switch on", host)
			}
		})
	}
	return cmd
}
