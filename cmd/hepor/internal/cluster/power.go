package cluster

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
)

func newPowerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "power",
		Short:   "Control the power of the whole cluster",
		Example: "  hepor power advice\n  hepor power wake-all",
	}
	cmd.AddCommand(newWakeAllCommand(), newFreezeCommand(), newThawCommand(), newAdviceCommand())
	return cmd
}

func newFreezeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "freeze",
		Short:   "Stop Hepor from switching hosts by itself",
		Long:    "While power is frozen Hepor switches no host by itself, and gives up on no silent one. Jobs run on.",
		Example: "  hepor power freeze --cause \"work on the network\"",
		Args:    cobra.NoArgs,
	}
	cause := cmd.Flags().String("cause", "", "the reason, for others to see")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		return c.Freeze(cmd.Context(), *cause)
	})
	return cmd
}

func newThawCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "thaw",
		Short:   "End a freeze",
		Long:    "Thaw ends a freeze, also one that Hepor began because many hosts fell silent together.",
		Example: "  hepor power thaw",
		Args:    cobra.NoArgs,
		RunE:    cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error { return c.Thaw(cmd.Context()) }),
	}
}
