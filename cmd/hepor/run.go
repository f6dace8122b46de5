package main

import (
	"context"
	"errors"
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
			"Each task gets your stdin, and their output is shown one task after another. Ctrl-C cancels the job.\n" +
			"If any of that cannot be carried, run says so and does not exit 0.",
		Example: "  hepor run -- uname -a\n  hepor run --cores 4 --memory 8GiB -- make -j4\n  hepor run train.sh data.csv\n" +
			"  hepor run --image python:3 --mount /data:/data:ro -- python /data/train.py",
	}
	source := newJobSource(cmd)
	noStdin := cmd.Flags().Bool("no-stdin", false, "give the job an empty stdin, and leave yours unread")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.complete(cmd, args)
		if err != nil {
			return err
		}
		var to client.AttachOptions
		to.Stdin, spec.Attach = attachStdin(*noStdin)
		c, id, err := submitAttached(cmd, spec)
		if err != nil {
			return err
		}
		signal.Ignore(syscall.SIGPIPE) // when a reader such as head leaves, the job must be cancelled too
		job, whole, err := followJob(cmd, patient(cmd, c), id, &spec, to)
		if err != nil {
			return abandonJob(cmd, c, id, err)
		}
		if job.Outcome != protocol.Exited {
			progress(cmd, "%s", ending(job))
		}
		if job.Outcome == protocol.NotStarted && spec.Workdir != "" && strings.Contains(job.Message, spec.Workdir) {
			progress(cmd, "if the hosts do not share your current folder, give --workdir or --scratch")
		}
		if *job.ExitCode == 0 && !whole {
			return exitCode(1)
		}
		return exitCode(*job.ExitCode)
	}
	return cmd
}

// followJob carries the streams of every task. It returns the job when it has ended, and whether all was carried.
func followJob(cmd *cobra.Command, c *client.Client, id protocol.JobID, spec *protocol.JobSpec, to client.AttachOptions,
) (job protocol.Job, whole bool, err error) {
	to.OutputOptions = outputOptions(cmd, id, true)
	delivery, err := c.Attach(cmd.Context(), id, spec, to)
	if errors.Is(err, client.ErrNoStdin) {
		err = fmt.Errorf("%w; give --no-stdin if it needs none", err)
	}
	if err == nil {
		job, err = c.Wait(cmd.Context(), id, nil)
	}
	return job, err == nil && tellDelivery(cmd, id, delivery), err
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
