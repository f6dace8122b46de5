package dev

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/simhost"
)

func newFaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fault",
		Short: "Make emulated hosts and their BMCs fail",
		Example: "  hepor simhost fault kinds\n  hepor simhost fault inject bmc-ignore-on x86-1\n" +
			"  hepor simhost fault inject slow-boot=2m arm-1 arm-2\n  hepor simhost fault inject power-loss --all\n" +
			"  hepor simhost fault clear all --all",
	}
	cmd.PersistentFlags().String("dir", "", "the `folder` of a running dev or simhost (default: that of a plain dev)")
	cmd.AddCommand(newFaultKindsCommand(), newFaultListCommand(),
		newFaultChangeCommand("inject FAULT[=AMOUNT]", "Inject a fault", "inject slow-boot=2m arm-1", false),
		newFaultChangeCommand("clear (FAULT | all)", "Clear one fault, or all", "clear all --all", true))
	return cmd
}

func newFaultKindsCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use: "kinds", Short: "List the faults that can be injected", Args: cobra.NoArgs,
		Example: "  hepor simhost fault kinds",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return console.Report(cmd, simhost.Faults(), func(out *console.Table) {
				for _, fault := range simhost.Faults() {
					out.Row(fault.Name, fault.Description)
				}
			})
		},
	})
}

func newFaultListCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use: "list", Short: "List the hosts with their true power states and their faults", Args: cobra.NoArgs,
		Example: "  hepor simhost fault list",
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := devDir(cmd.Flag("dir").Value.String())
			if err != nil {
				return err
			}
			hosts, err := simhost.Status(cmd.Context(), dir)
			if err != nil {
				return err
			}
			return reportEmulated(cmd, hosts)
		},
	})
}

func newFaultChangeCommand(use, short, example string, clearing bool) *cobra.Command {
	var everyHost bool
	cmd := &cobra.Command{
		Use: use + " (HOST... | --all)", Short: short, Args: cobra.MinimumNArgs(1),
		Example: "  hepor simhost fault " + example,
		RunE: func(cmd *cobra.Command, args []string) error {
			if everyHost == (len(args) > 1) {
				return cli.UsageError(cmd, errors.New("name hosts, or give --all"))
			}
			change := simhost.Change{Clear: clearing}
			if !clearing || args[0] != "all" {
				change.Fault, change.Amount, _ = strings.Cut(args[0], "=")
			}
			for _, name := range args[1:] {
				change.Hosts = append(change.Hosts, protocol.HostName(strings.ToLower(name)))
			}
			dir, err := devDir(cmd.Flag("dir").Value.String())
			if err != nil {
				return err
			}
			hosts, err := simhost.Apply(cmd.Context(), dir, change)
			if err != nil {
				return err
			}
			return reportEmulated(cmd, hosts)
		},
	}
	cmd.Flags().BoolVar(&everyHost, "all", false, "every host in the folder")
	return console.WithJSON(cmd)
}

func reportEmulated(cmd *cobra.Command, hosts []simhost.HostStatus) error {
	return console.Report(cmd, hosts, func(out *console.Table) {
		out.Row("HOST", "POWER", "WATTS", "BMC", "FAULTS")
		for _, host := range hosts {
			out.Row(host.Name, host.Power, host.Watts, console.OrBlank(host.BMC), strings.Join(host.Faults, ", "))
		}
	})
}
