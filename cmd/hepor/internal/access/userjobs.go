package access

import (
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// printRevokedJobs says what a change of a user means for their unfinished jobs. The change has been made, so it does
// not fail the command.
func printRevokedJobs(cmd *cobra.Command, c *client.Client, name protocol.UserName) {
	jobs, err := c.Jobs(cmd.Context(), client.JobQuery{User: name})
	if err != nil {
		console.Progress(cmd, "the change is made, but the jobs of %s cannot be listed: %v", name, err)
		return
	}
	var held, running []protocol.JobID
	for _, job := range slices.Backward(jobs) {
		if job.Revoked != "" {
			held = append(held, job.ID)
		}
		if job.Revoked != "" && job.Running > 0 {
			running = append(running, job.ID)
		}
	}
	if len(held) > 0 {
		console.Progress(cmd, "held %s of %s (%s): no waiting task, retry or new replica starts",
			english.Plural(len(held), "job", ""), name, console.Abridge(held))
	}
	if len(running) > 0 {
		console.Progress(cmd, `the running tasks of %s (%s) run on; "hepor cancel ID" stops them`,
			english.Plural(len(running), "job", ""), console.Abridge(running))
	}
}
