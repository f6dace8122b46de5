package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/controller"
	"github.com/heporcloud/hepor/protocol"
)

func newControllerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run, add and remove controllers",
		Long: "A cluster has one, three or five controllers. init and join keep running, and on a data folder that is in " +
			"use they simply resume, so a service can always pass the same arguments.",
		Example: "  hepor controller init --listen 0.0.0.0:7420\n" +
			"  hepor controller join ctl1 --listen 0.0.0.0:7420   # after copying seal.key from ctl1",
	}
	cmd.AddCommand(
		newControllerInitCommand(),
		newControllerRunCommand("join ADDRESS[,ADDRESS]",
			"Add this controller to a cluster, by a copy of its seal key, and run it",
			"join ctl1 --listen 0.0.0.0:7420", cobra.ExactArgs(1), func(config *controller.Config, args []string) {
				config.Init, config.Join = false, strings.Split(strings.ReplaceAll(args[0], " ", ""), ",")
			}),
		newControllerRunCommand("run", "Run a controller as its configuration says", "run --config controller.yaml",
			cobra.NoArgs,
			func(*controller.Config, []string) {}),
		newControllerListCommand(), newControllerRemoveCommand(), newControllerTransferCommand(),
		newControllerRecoverCommand(),
		newControllerClientFileCommand(),
	)
	return cmd
}

func newControllerInitCommand() *cobra.Command {
	cmd := newControllerRunCommand("init", "Create a cluster and run its first controller", "init --listen 0.0.0.0:7420",
		cobra.NoArgs, func(config *controller.Config, _ []string) { config.Init = true })
	cmd.Long = "Init never founds a second cluster. If the seal key or the client file exists already, it rejoins that " +
		"cluster\nat an address in the configuration's join or in the client file, or else refuses."
	cmd.Flags().Bool("no-run", false, "only fill the data folder, for a service to start")
	return cmd
}

func newControllerRunCommand(
	use, short, example string, args cobra.PositionalArgs, adjust func(*controller.Config, []string),
) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Example: "  hepor controller " + example, Args: args}
	load := cli.ControllerFlags(cmd)
	var listen, advertise, clientFile, machine string
	cmd.Flags().StringVar(&listen, "listen", "",
		"the API's `host:port`; the next three ports are used too (default 127.0.0.1:7420)")
	cmd.Flags().StringVar(&advertise, "advertise", "", "the `host` name or address by which others reach this controller")
	cmd.Flags().StringVar(&clientFile, "client-file", "",
		"the `file` that the first administrator gets (default client.yaml in the data folder)")
	cmd.Flags().StringVar(&machine, "machine", "", "an `ID` in place of the hardware's own")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load()
		if err != nil {
			return err
		}
		config.Listen, config.Advertise = cmp.Or(listen, config.Listen), cmp.Or(advertise, config.Advertise)
		config.ClientFile = cmp.Or(clientFile, config.ClientFile)
		config.Machine = cmp.Or(protocol.MachineID(machine), config.Machine)
		adjust(&config, args)
		if only, _ := cmd.Flags().GetBool("no-run"); only { // only init has the flag
			return controller.Bootstrap(config)
		}
		return controller.Run(cmd.Context(), config)
	}
	return cmd
}

func newControllerRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make a stopped controller a cluster of one, after a majority is lost for good",
		Long: "Stop all controllers. Run this on the one whose last log line has the highest log_term, then log_index.\n" +
			"Changes that only the lost ones held are lost. Then start it, and join others with empty data folders.",
		Example: "  hepor controller recover --others-are-gone\n  hepor controller run",
		Args:    cobra.NoArgs,
	}
	load := cli.ControllerFlags(cmd)
	sure := cmd.Flags().Bool("others-are-gone", false, "confirm that no other controller of this cluster runs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*sure {
			return errors.New("two clusters would fight over the same hosts; stop every other controller for good, " +
				"then say so with --others-are-gone")
		}
		config, err := load()
		if err == nil {
			err = controller.Recover(config)
		}
		if err == nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "Recovered. Start this controller, then join others with empty data folders.\n\n"+
				"If the cluster had three or more, this one may have missed changes, and starts as from a backup.\n%s",
				afterRestore(config))
		}
		return err
	}
	return cmd
}
