package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "jobs", newJobsCommand) }

func newJobsCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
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
	cmd.RunE = connected(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if query.State = protocol.JobState(strings.ToLower(*state)); *mine {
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
		return report(cmd, jobs, func(out *sheet) { showJobs(out, jobs) })
	})
	return cmd
}

func showJobs(out *sheet, jobs []protocol.Job) {
	out.row("ID", "NAME", "USER", "STATE", "CORES", "TIME", "ENERGY", "HOSTS", "NOTE")
	for _, job := range jobs {
		cores, elapsed, note := job.Cores.String(), blank, job.Waiting
		if job.Service && !job.State.Ended() {
			job.Tasks = job.Running
		}
		if job.Tasks > 1 {
			cores = fmt.Sprintf("%dx%v", job.Tasks, job.Cores)
		}
		if !job.Started.IsZero() {
			if elapsed = about(time.Since(job.Started)); job.State.Ended() {
				elapsed = about(job.Ended.Sub(job.Started))
			}
		}
		switch job.State {
		case protocol.Failed:
			note = outcomeWords(job.Outcome, *job.ExitCode, "")
		case protocol.Cancelled:
			note = job.Message
		default:
		}
		if job.GPUs > 0 {
			cores += fmt.Sprintf("+%dgpu", job.GPUs)
		}
		out.row(job.ID, job.Name, job.Owner, job.State, cores, elapsed, orBlank(job.Energy), abridged(job.Hosts), note)
	}
}
