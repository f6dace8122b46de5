package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func parseJobIDs(args []string) ([]protocol.JobID, error) {
	ids := make([]protocol.JobID, len(args))
	for i, arg := range args {
		if err := ids[i].UnmarshalText([]byte(arg)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// aboutJobs sets up a command whose arguments are job IDs.
func aboutJobs(cmd *cobra.Command, run func(*cobra.Command, *client.Client, []protocol.JobID) error) *cobra.Command {
	cmd.ValidArgsFunction = completeJobs
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ids, err := parseJobIDs(args)
		if err != nil {
			return err
		}
		c, err := connect()
		if err != nil {
			return err
		}
		return run(cmd, c, ids)
	}
	return cmd
}

func completeJobs(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var choices []cobra.Completion
	if c, err := connect(); err == nil {
		jobs, _ := c.Jobs(cmd.Context(), client.JobQuery{All: true, Limit: 50}) // completion has no place for an error
		for _, job := range jobs {
			choices = append(choices, cobra.CompletionWithDesc(job.ID.String(), harmless(job.Name)))
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// teller says why something waits, once for each reason.
type teller struct {
	cmd     *cobra.Command
	subject string
	last    string
}

func (t *teller) tell(reason string) {
	// A forecast that counts down is no new reason.
	if gist, _, _ := strings.Cut(reason, "about "); reason != "" && gist != t.last {
		t.last = gist
		progress(t.cmd, "%s: %s", t.subject, reason)
	}
}

func jobTeller(cmd *cobra.Command, id protocol.JobID) *teller {
	return &teller{cmd: cmd, subject: fmt.Sprintf("job %d waits", id)}
}

// ending says how a job ended.
func ending(job protocol.Job) string {
	switch job.State {
	case protocol.Failed:
		return fmt.Sprintf("job %d failed: %s", job.ID, outcomeWords(job.Outcome, *job.ExitCode, job.Message))
	case protocol.Cancelled:
		if job.Message != "" {
			return fmt.Sprintf("job %d was cancelled: %s", job.ID, job.Message)
		}
		return fmt.Sprintf("job %d was cancelled", job.ID)
	default:
		return fmt.Sprintf("job %d %s", job.ID, job.State)
	}
}

func outcomeWords(outcome protocol.Outcome, code int, message string) string {
	words := strings.ReplaceAll(string(outcome), "-", " ")
	if outcome == protocol.Exited {
		words = fmt.Sprintf("exit code %d", code)
	}
	if message != "" {
		words += " (" + message + ")"
	}
	return words
}
