package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

func newUpdateCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:     "update ID... [flags]",
		Short:   "Change the time limit, priority or hold of jobs",
		Long:    "Update changes jobs that have not ended. A new time limit also applies to the tasks that are running.",
		Example: "  hepor update 12 --time-limit 8h\n  hepor update 12 13 --hold\n  hepor update 12 --hold=false",
		Args:    cobra.MinimumNArgs(1),
	})
	flags, limit := cmd.Flags(), new(protocol.Duration)
	flags.Var(cli.TextFlag(limit, "duration"), "time-limit", "the new limit, counted from each task's start; 0 for none")
	priority := flags.Int("priority", 0, "order among waiting jobs, highest first; above 0 for administrators only")
	hold := flags.Bool("hold", false, "keep waiting tasks from starting; --hold=false releases them")
	cmd.MarkFlagsOneRequired("time-limit", "priority", "hold")
	return withJobIDs(cmd, func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		update := protocol.JobUpdate{
			TimeLimit: ifGiven(cmd, "time-limit", limit), Priority: ifGiven(cmd, "priority", priority),
			Hold: ifGiven(cmd, "hold", hold),
		}
		return jobclient.ChangeJobs(cmd, len(ids), func(i int) (protocol.Job, error) {
			return c.Update(cmd.Context(), ids[i], update)
		})
	})
}

func ifGiven[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}
