package jobs

import (
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobspec"
	"github.com/heporcloud/hepor/protocol"
)

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run " + jobspec.Usage,
		Short: "Run a job, show its output and exit with its code",
		Long: "Run submits a job, copies its stdout and stderr as they come, and exits with the task's code.\n" +
			"A process keeps your current folder and environment; a container or VM does not.\n" +
			"Each task gets your stdin, and their output is shown one task after another. Ctrl-C cancels the job.\n" +
			"If any of that cannot be carried, run says so and does not exit 0.",
		Example: "  hepor run -- uname -a\n  hepor run --cores 4 --memory 8GiB -- make -j4\n  hepor run train.sh data.csv\n" +
			"  hepor run --image python:3 --mount /data:/data:ro -- python /data/train.py",
	}
	source := jobspec.NewSource(cmd)
	noStdin := cmd.Flags().Bool("no-stdin", false, "give the job an empty stdin, and leave yours unread")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		spec, err := source.ReadForSubmit(cmd, args)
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
		job, complete, err := followJob(cmd, cli.Retrying(cmd, c), id, &spec, to)
		if err != nil {
			return jobclient.Abandon(cmd, c, id, err)
		}
		if job.Outcome != protocol.Exited {
			console.Progress(cmd, "%s", jobclient.DescribeEnd(job))
		}
		if job.Outcome == protocol.NotStarted && spec.Workdir != "" && strings.Contains(job.Message, spec.Workdir) {
			console.Progress(cmd, "if the hosts do not share your current folder, give --workdir or --scratch")
		}
		if *job.ExitCode == 0 && !complete {
			return cli.ExitCode(1)
		}
		return cli.ExitCode(*job.ExitCode)
	}
	return cmd
}

// followJob copies the stdin and output of every task. It returns the job once it has ended, and whether all streams
// were complete.
func followJob(cmd *cobra.Command, c *client.Client, id protocol.JobID, spec *protocol.JobSpec, to client.AttachOptions,
) (job protocol.Job, complete bool, err error) {
	to.OutputOptions = jobclient.OutputOptions(cmd, id, true)
	delivery, err := c.Attach(cmd.Context(), id, spec, to)
	if errors.Is(err, client.ErrNoStdin) {
		err = fmt.Errorf("%w; give --no-stdin if it needs none", err)
	}
	if err == nil {
		job, err = c.Wait(cmd.Context(), id, nil)
	}
	return job, err == nil && reportDelivery(cmd, id, delivery), err
}
