package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "submit", newSubmitCommand) }

func newSubmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit " + jobArguments,
		Short: "Queue a job and print its ID",
		Long: "Submit queues a YAML job file, a shell script or a command, and prints the job's ID alone.\n" +
			"A script with #SBATCH lines runs as under Slurm, with its output in slurm-ID.out.\n" +
			"Flags override the file. A process keeps your current folder and environment. FILE may be - for stdin.",
		Example: "  hepor submit job.yaml\n  hepor submit --time-limit 2h train.sh -- --epochs 10\n" +
			"  hepor wait $(hepor submit --tasks 20 -- ./sweep)",
	}
	source := newJobSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.complete(cmd, args)
		if err != nil {
			return err
		}
		_, id, err := submitSpec(cmd, spec)
		if err != nil {
			return err
		}
		return report(cmd, protocol.Submitted{ID: id}, func(out *sheet) { out.row(id) })
	}
	return reporting(cmd)
}

func submitSpec(cmd *cobra.Command, spec protocol.JobSpec) (c *client.Client, id protocol.JobID, err error) {
	if c, err = connect(); err != nil {
		return nil, 0, err
	}
	// An interrupt must not leave a job behind whose ID nobody knows.
	if id, err = c.Submit(context.WithoutCancel(cmd.Context()), spec); err != nil {
		return nil, 0, fmt.Errorf("submit %s: %w", spec.Name, err)
	}
	warnOfPartition(cmd, c, &spec, id)
	tellContract(cmd, c, &spec, id)
	return c, id, nil
}
