package jobs

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// taskOutput is a task's output under --json.
type taskOutput struct {
	Task   int                   `json:"task"`
	Stdout string                `json:"stdout"`
	Stderr string                `json:"stderr"`
	Losses []protocol.OutputLoss `json:"losses,omitempty"`
	// StdoutBytes and StderrBytes are set for a stream that a JSON string would change.
	StdoutBytes []byte `json:"stdout_base64,omitempty"`
	StderrBytes []byte `json:"stderr_base64,omitempty"`
}

func bytesUnlessUTF8(stream string) []byte {
	if utf8.ValidString(stream) {
		return nil
	}
	return []byte(stream)
}

func newLogsCommand() *cobra.Command {
	cmd := console.WithJSON(&cobra.Command{
		Use:   "logs ID",
		Short: "Show what a job has printed",
		Long: "Logs copies a job's stdout to stdout and its stderr to stderr, one task after another.\n" +
			"The controllers hold the output, so no host has to be awake.\n" +
			"If some of it is missing, logs shows the rest, says why on stderr and exits 1.",
		Example: "  hepor logs 12\n  hepor logs -f 12 --task 3",
		Args:    cobra.ExactArgs(1),
	})
	follow := cmd.Flags().BoolP("follow", "f", false, "go on until the job has ended")
	only := cmd.Flags().Int("task", 0, "show only this task, counted from 0")
	return withJobIDs(cmd, func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		job, err := c.Job(cmd.Context(), ids[0])
		if err != nil {
			return err
		}
		if *follow {
			c = cli.Retrying(cmd, c)
		} else if job.Started.IsZero() {
			jobclient.WaitPrinter(cmd, job.ID).PrintJob(job)
		}
		first, last := 0, job.Tasks-1
		if cmd.Flags().Changed("task") {
			first, last = *only, *only
		}
		to, outputs := jobclient.OutputOptions(cmd, job.ID, *follow), []taskOutput{}
		code := cli.ExitCode(0)
		for task := first; task <= last; task++ {
			var stdout, stderr strings.Builder
			if console.WantsJSON(cmd) {
				to.Stdout, to.Stderr = &stdout, &stderr
			}
			var losses []protocol.OutputLoss
			err := c.Output(cmd.Context(), job.ID, task, to)
			if incomplete, is := errors.AsType[*client.IncompleteError](err); is {
				losses, code = incomplete.Losses, 1
			} else if err != nil {
				return err
			}
			outputs = append(outputs, taskOutput{
				Task: task, Stdout: stdout.String(), Stderr: stderr.String(), Losses: losses,
				StdoutBytes: bytesUnlessUTF8(stdout.String()), StderrBytes: bytesUnlessUTF8(stderr.String()),
			})
		}
		if err := console.Report(cmd, outputs, func(*console.Table) {}); err != nil {
			return err
		}
		return code
	})
}
