package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/controller"
)

func init() { register(groupCluster, "restore", restoreCommand) }

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an unused data folder from a backup",
		Long: "Stop all of the old controllers first. This needs the cluster's seal key. Then start the controller, " +
			"and join others with empty data folders.",
		Example: "  hepor restore hepor.backup --key-file /root/seal.key\n" +
			"  hepor controller run --key-file /root/seal.key",
		Args: cobra.ExactArgs(1),
	}
	load := controllerFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load()
		if err != nil {
			return err
		}
		info, err := controller.Restore(args[0], config)
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Restored %s. Start it with \"hepor controller run\".\n", describeBackup(info))
		}
		return err
	}
	return cmd
}
