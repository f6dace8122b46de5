package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/internal/step"
	"github.com/heporcloud/hepor/protocol"
)

func newScontrolCommand() *cobra.Command {
	return slurmCommand(&cobra.Command{
		Use:     "scontrol (show hostnames [LIST] | show hostlist LIST | hold ID... | release ID...)",
		Short:   "Spell out a list of hosts, or hold and release jobs",
		Example: "  scontrol show hostnames \"$SLURM_JOB_NODELIST\"\n  hepor slurm scontrol release 12",
	}, scontrol)
}

func scontrol(cmd *cobra.Command, args []string) error {
	if done, err := step.Scontrol(args, cmd.OutOrStdout()); done {
		return err
	}
	if len(args) == 1 && informed(cmd, map[string]string{strings.TrimPrefix(args[0], "--"): ""}) {
		return nil
	}
	if len(args) < 2 || args[0] != "hold" && args[0] != "release" {
		return errors.New(`only "show hostnames", "show hostlist", "hold" and "release" are offered; ` +
			`see "hepor explain", "hepor update" and "hepor hosts"`)
	}
	ids, err := parseJobIDs(commaList(strings.Join(args[1:], ",")))
	if err != nil {
		return err
	}
	c, err := connect()
	if err != nil {
		return err
	}
	var failures []error
	for _, id := range ids {
		_, err := c.Update(cmd.Context(), id, protocol.JobUpdate{Hold: new(args[0] == "hold")})
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}
