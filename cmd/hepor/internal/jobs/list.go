package jobs

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newJobsCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "jobs",
		Short:   "List jobs",
		Long:    "Jobs lists everybody's waiting and running jobs, oldest first.",
		Example: "  hepor jobs\n  hepor jobs --all --mine --limit 20\n  hepor jobs --state failed --json",
		Args:    cobra.NoArgs,
	})
	var query client.JobQuery
	flags := cmd.Flags()
	flags.BoolVarP(&query.All, "all", "a", false, "include jobs that have ended")
	flags.StringVar((*string)(&query.User), "user", "", "only this user's jobs")
	mine := flags.Bool("mine", false, "only your own jobs")
	state := flags.String("state", "", "only jobs that are pending, running, succeeded, failed or cancelled")
	flags.StringVar(&query.Name, "name", "", "only jobs of this name")
	flags.IntVar(&query.Limit, "limit", 0, "only so many of the newest (default: all)")
	cmd.MarkFlagsMutuallyExclusive("user", "mine")
	cmd.RunE = cli.Connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		query.State = protocol.JobState(strings.ToLower(*state))
		if *mine {
			me, err := c.Me(cmd.Context())
			if err != nil {
				return err
			}
			query.User = me.Name
		}
		jobs, err := c.Jobs(cmd.Context(), query)
		if err != nil {
			return err
		}
		slices.Reverse(jobs)
		return console.Report(cmd, jobs, func(out *console.Table) { showJobs(out, jobs) })
	})
	return cmd
}

func showJobs(out *console.Table, jobs []protocol.Job) {
	out.Row("ID", "NAME", "USER", "STATE", "CORES", "TIME", "ENERGY", "HOSTS", "NOTE")
	for _, job := range jobs {
		cores, elapsed, note := job.Cores.String(), console.Blank, job.Waiting
		if job.Service && !job.State.Ended() {
			job.Tasks = job.Running
		}
		if job.Tasks > 1 {
			cores = fmt.Sprintf("%dx%v", job.Tasks, job.Cores)
		}
		if !job.Started.IsZero() {
			elapsed = console.Duration(time.Since(job.Started))
			if job.State.Ended() {
				elapsed = console.Duration(job.Ended.Sub(job.Started))
			}
		}
		switch job.State {
		case protocol.Failed:
			note = jobclient.DescribeOutcome(job.Outcome, *job.ExitCode, "")
		case protocol.Cancelled:
			note = job.Message
		default:
		}
		if job.GPUs > 0 {
			cores += fmt.Sprintf("+%dgpu", job.GPUs)
		}
		out.Row(job.ID, job.Name, job.Owner, job.State, cores, elapsed, console.OrBlank(job.Energy),
			console.Abridge(job.Hosts), note)
	}
}
