package main

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func newWakeAllCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "wake-all",
		Short: "Wake every host and keep it on",
		Long: "Wake-all holds every host on, whatever held it before, and tries faulty ones again. Boots are staggered.\n" +
			`"hepor host resume --all" hands the hosts back to Hepor.`,
		Example: "  hepor power wake-all --for 8h",
		Args:    cobra.NoArgs,
	}
	var span protocol.Duration
	cmd.Flags().Var(textFlag(&span, "duration"), "for", "how long to keep them on (default: until resumed)")
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		err := c.WakeAll(cmd.Context(), span)
		if err == nil {
			progress(cmd, `all hosts are held on; "hepor hosts" shows them waking`)
		}
		return err
	})
	return cmd
}
