package main

import (
	"context"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func init() { register(groupJobs, "run", newRunCommand) }

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run " + jobArguments,
		Short: "Run a job, show its output and exit with its code",
		Long: "Run submits a job, copies its stdout and stderr as they come, and exits with the task's code.\n" +
			"A process keeps your current folder and environment; a container or VM does not.\n" +
			"The job gets no stdin. Ctrl-C cancels it.\n" +
			"The output of several tasks is shown one task after another.",
		Example: "  hepor run -- uname -a\n  hepor run --cores 4 --memory 8GiB -- make -j4\n  hepor run train.sh data.csv\n" +
			"  hepor run --image python:3 --mount /data:/data:ro -- python /data/train.py",
	}
	source := newJobSource(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, spec, id, err := submitJob(cmd, source, args)
		if err != nil {
			return err
		}
		signal.Ignore(syscall.SIGPIPE) // when a reader such as head leaves, the job must be cancelled too
		job, err := followJob(cmd, patient(cmd, c), id, spec.Tasks)
		if err != nil {
			return abandonJob(cmd, c, id, err)
		}
		if job.Outcome != protocol.Exited {
			progress(cmd, "%s", ending(job))
		}
		if job.Outcome == protocol.NotStarted && spec.Workdir != "" && strings.Contains(job.Message, spec.Workdir) {
			progress(cmd, "if the hosts do not share your current folder, give --workdir or --scratch")
		}
		return exitCode(*job.ExitCode)
	}
	return cmd
}

// followJob copies the output of every task, and returns the job when it has ended.
func followJob(cmd *cobra.Command, c *client.Client, id protocol.JobID, tasks int) (protocol.Job, error) {
	to := outputOptions(cmd, id, true)
	for task := range tasks {
		if err := c.Output(cmd.Context(), id, task, to); err != nil {
			return protocol.Job{}, err
		}
	}
	return c.Wait(cmd.Context(), id, nil)
}

// abandonJob cancels a job that nobody is following any more, and returns the cause.
func abandonJob(cmd *cobra.Command, c *client.Client, id protocol.JobID, cause error) error {
	job, err := c.Cancel(context.WithoutCancel(cmd.Context()), id)
	if err != nil {
		return fmt.Errorf(`job %d may still be running: %w; end it with "hepor cancel %d"`, id, err, id)
	}
	if !job.State.Ended() || job.State == protocol.Cancelled {
		progress(cmd, "cancelled job %d", id)
	}
	return cause
}
