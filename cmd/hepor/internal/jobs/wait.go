package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newWaitCommand() *cobra.Command {
	return withJobIDs(console.WithJSON(&cobra.Command{
		Use:     "wait ID...",
		Short:   "Wait for jobs to end",
		Long:    "Wait returns when all the jobs have ended, and exits 0 only if all succeeded. Ctrl-C cancels nothing.",
		Example: "  hepor wait 12 13 && echo both succeeded",
		Args:    cobra.MinimumNArgs(1),
	}), waitForJobs)
}

func waitForJobs(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) (err error) {
	jobs := make([]protocol.Job, len(ids))
	for i, id := range ids { // so that a wrong ID is reported now, not after hours
		jobs[i], err = c.Job(cmd.Context(), id)
		if err != nil {
			return err
		}
		if i == 0 {
			c = cli.Retrying(cmd, c)
		}
	}
	code := cli.ExitCode(0)
	for i, id := range ids {
		if why := jobclient.WaitPrinter(cmd, id); !jobs[i].State.Ended() {
			jobs[i], err = c.Wait(cmd.Context(), id, why.PrintJob)
			if err != nil {
				return err
			}
		}
		if jobs[i].State != protocol.Succeeded {
			console.Progress(cmd, "%s", jobclient.DescribeEnd(jobs[i]))
			code = 1
		}
	}
	if err := console.Report(cmd, jobs, func(*console.Table) {}); err != nil {
		return err
	}
	return code
}
