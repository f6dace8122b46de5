package jobclient

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// OutputOptions sends a job's output to the command's stdout and stderr, and reports restarts and losses. With follow
// it also reports why the job waits.
func OutputOptions(cmd *cobra.Command, id protocol.JobID, follow bool) client.OutputOptions {
	to := client.OutputOptions{
		Stdout: console.FilterANSI(cmd.OutOrStdout()), Stderr: console.FilterANSI(cmd.ErrOrStderr()), Follow: follow,
		Restarted: func(host protocol.HostName) {
			console.Progress(cmd, "a task of job %d is being run again, on %s; its output starts afresh", id, host)
		},
		Lost: func(task int, loss protocol.OutputLoss) {
			amount := ""
			if loss.Missing > 0 {
				amount = fmt.Sprintf(" (%d bytes are missing)", int64(loss.Missing))
			}
			console.Progress(cmd, "the %s of job %d, task %d, is incomplete: %s%s", loss.Stream, id, task,
				loss.Cause.Describe(), amount)
		},
	}
	if follow {
		to.Waiting = WaitPrinter(cmd, id).PrintWait
	}
	return to
}

// WaitPrinter returns the printer of a job's reasons to wait.
func WaitPrinter(cmd *cobra.Command, id protocol.JobID) *console.ProgressPrinter {
	return console.NewProgressPrinter(cmd, fmt.Sprintf("job %d waits", id))
}
