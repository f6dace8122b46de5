package jobs

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/cmd/hepor/internal/jobclient"
	"github.com/heporcloud/hepor/protocol"
)

// attachStdin returns the stdin that a job is to get, if any, and how the job is attached.
func attachStdin(ignore bool) (io.Reader, *protocol.Attach) {
	stdin, statErr := os.Stdin.Stat()
	null, _ := os.Stat(os.DevNull) // on an error, SameFile is false
	if ignore || statErr != nil || os.SameFile(stdin, null) {
		return nil, &protocol.Attach{}
	}
	signal.Ignore(syscall.SIGTTIN) // in the background, a read of the terminal then fails and does not stop us
	return os.Stdin, &protocol.Attach{Stdin: true, Terminal: term.IsTerminal(int(os.Stdin.Fd()))}
}

// submitAttached submits a job with spec.Attach where that is possible. It leaves it out for a service, and retries
// without it for a leader of release 1, which refuses the key. Client.Attach then reports what was lost.
func submitAttached(cmd *cobra.Command, spec protocol.JobSpec) (*client.Client, protocol.JobID, error) {
	if spec.Service == nil {
		c, id, err := jobclient.Submit(cmd, spec)
		if refusal, refused := errors.AsType[*protocol.Error](err); !refused || refusal.Code != protocol.Invalid {
			return c, id, err
		}
	}
	spec.Attach = nil
	return jobclient.Submit(cmd, spec)
}

// reportDelivery prints what went wrong with a job's stdin or stdout, apart from the losses, which were printed as they
// came. It reports whether all streams were complete.
func reportDelivery(cmd *cobra.Command, id protocol.JobID, delivery client.Delivery) (complete bool) {
	const why = "a VM takes none, nor does a host or cluster that is not yet upgraded"
	if delivery.StdinDropped {
		console.Progress(cmd, "job %d ran without your stdin: %s; give --no-stdin if it needs none", id, why)
	} else if delivery.StdinOpen {
		console.Progress(cmd, "warning: job %d ran without your stdin, on which nothing had come yet: %s", id, why)
	}
	mixed := delivery.Mixed && !term.IsTerminal(int(os.Stdout.Fd()))
	if mixed {
		console.Progress(cmd,
			`stdout also holds output of a run of job %d that was lost; "hepor logs %d" shows only the last`, id, id)
	}
	return !delivery.StdinDropped && !mixed && len(delivery.Losses) == 0
}
