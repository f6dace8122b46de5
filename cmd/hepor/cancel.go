package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, newCancelCommand) }

func newCancelCommand() *cobra.Command {
	return aboutJobs(reporting(&cobra.Command{
		Use:     "cancel ID...",
		Short:   "Cancel jobs",
		Long:    "Cancel drops a job's waiting tasks and stops its running ones. A job that has ended stays as it is.",
		Example: "  hepor cancel 12 13",
		Args:    cobra.MinimumNArgs(1),
	}), cancelJobs)
}

func cancelJobs(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
	jobs := []protocol.Job{}
	var failures []error
	for _, id := range ids {
		job, err := c.Cancel(cmd.Context(), id)
		if err != nil {
			if failures = append(failures, err); isGeneral(err) {
				break
			}
			continue
		}
		if jobs = append(jobs, job); job.State.Ended() && job.State != protocol.Cancelled {
			progress(cmd, "nothing to cancel: %s", ending(job))
		}
	}
	return errors.Join(append(failures, report(cmd, jobs, func(*sheet) {}))...)
}

// isGeneral reports whether an error about one job or host would only be repeated for the next.
func isGeneral(err error) bool {
	refusal, refused := errors.AsType[*protocol.Error](err)
	return !refused || refusal.Code == protocol.Unavailable || refusal.Code == protocol.Unauthenticated
}
