package jobs

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// withJobIDs sets up a command whose arguments are job IDs, with their completion.
func withJobIDs(cmd *cobra.Command, run func(*cobra.Command, *client.Client, []protocol.JobID) error) *cobra.Command {
	cmd.ValidArgsFunction = completeJobs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ids, err := jobclient.ParseIDs(args)
		if err != nil {
			return err
		}
		c, err := cli.Connect()
		if err != nil {
			return err
		}
		return run(cmd, c, ids)
	}
	return cmd
}

func completeJobs(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var choices []cobra.Completion
	if c, err := cli.Connect(); err == nil {
		jobs, _ := c.Jobs(cmd.Context(), client.JobQuery{All: true, Limit: 50}) // completion has no place for an error
		for _, job := range jobs {
			choices = append(choices, cobra.CompletionWithDesc(job.ID.String(), console.Escape(job.Name)))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}
