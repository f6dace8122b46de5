package main

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "logs", newLogsCommand) }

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

func unlessText(stream string) []byte {
	if utf8.ValidString(stream) {
		return nil
	}
	return []byte(stream)
}

func newLogsCommand() *cobra.Command {
	cmd := reporting(&cobra.Command{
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
	return aboutJobs(cmd, func(cmd *cobra.Command, c *client.Client, ids []protocol.JobID) error {
		job, err := c.Job(cmd.Context(), ids[0])
		if err != nil {
			return err
		}
		if *follow {
			c = patient(cmd, c)
		} else if job.Started.IsZero() {
			jobTeller(cmd, job.ID).tellWait(job.WaitReason)
		}
		first, last := 0, job.Tasks-1
		if cmd.Flags().Changed("task") {
			first, last = *only, *only
		}
		to, outputs := outputOptions(cmd, job.ID, *follow), []taskOutput{}
		code := exitCode(0)
		for task := first; task <= last; task++ {
			var stdout, stderr strings.Builder
			if wantsJSON(cmd) {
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
				StdoutBytes: unlessText(stdout.String()), StderrBytes: unlessText(stderr.String()),
			})
		}
		if err := report(cmd, outputs, func(*sheet) {}); err != nil {
			return err
		}
		return code
	})
}

func outputOptions(cmd *cobra.Command, id protocol.JobID, follow bool) client.OutputOptions {
	to := client.OutputOptions{
		Stdout: tamed(cmd.OutOrStdout()), Stderr: tamed(cmd.ErrOrStderr()), Follow: follow,
		Restarted: func(host protocol.HostName) {
			progress(cmd, "a task of job %d is being run again, on %s; its output starts afresh", id, host)
		},
		Lost: func(task int, loss protocol.OutputLoss) {
			amount := ""
			if loss.Missing > 0 {
				amount = fmt.Sprintf(" (%d bytes are missing)", int64(loss.Missing))
			}
			progress(cmd, "the %s of job %d, task %d, is incomplete: %s%s", loss.Stream, id, task,
				loss.Cause.Describe(), amount)
		},
	}
	if follow {
		to.Waiting = jobTeller(cmd, id).tellWait
	}
	return to
}
