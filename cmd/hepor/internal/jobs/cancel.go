package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newCancelCommand() *cobra.Command {
	return console.WithJSON(&cobra.Command{
		Use:               "cancel ID[_INDEXES]...",
		Short:             "Cancel jobs, or some of their tasks",
		Long:              "Cancel drops waiting tasks and stops running ones. A job that has ended stays as it is.",
		Example:           "  hepor cancel 12 13\n  hepor cancel 12_7 12_20-29",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeJobs,
		RunE:              cancelJobs,
	})
}

func cancelJobs(cmd *cobra.Command, args []string) error {
	ids, indexes, err := jobclient.ParseTasks(args)
	if err != nil {
		return err
	}
	c, err := cli.Connect()
	if err != nil {
		return err
	}
	return jobclient.ChangeJobs(cmd, len(ids), func(i int) (protocol.Job, error) {
		job, err := c.CancelTasks(cmd.Context(), ids[i], indexes[i])
		if err == nil && job.State.Ended() && job.State != protocol.Cancelled {
			console.Progress(cmd, "nothing to cancel: %s", jobclient.DescribeEnd(job))
		}
		return job, err
	})
}
