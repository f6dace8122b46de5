// Package jobclient holds what every command that runs a job needs: submitting it, following it, cancelling it after
// an error, and describing its contract and its end. It has no commands or flags.
package jobclient

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/cli"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// ParseIDs parses arguments that are job IDs.
func ParseIDs(args []string) ([]protocol.JobID, error) {
	ids := make([]protocol.JobID, len(args))
	for i, arg := range args {
		if err := ids[i].UnmarshalText([]byte(arg)); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// warnOfPartition warns if the cluster has dropped a job's partitions, which it does if it has none.
func warnOfPartition(cmd *cobra.Command, c *client.Client, spec *protocol.JobSpec, id protocol.JobID) {
	if len(spec.Partition) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	if job, err := c.Job(ctx, id); err == nil && len(job.Partition) == 0 {
		console.Progress(cmd, "warning: the partition %s is ignored: the cluster has none, so job %d may run on any host",
			strings.Join(spec.Partition, ","), id)
	}
}

// Abandon cancels a job that nobody is following any more, and returns cause. If the job cannot be cancelled, it
// returns an error that says so.
func Abandon(cmd *cobra.Command, c *client.Client, id protocol.JobID, cause error) error {
	job, err := c.Cancel(context.WithoutCancel(cmd.Context()), id)
	if err != nil {
		return fmt.Errorf(`job %d may still be running: %w; end it with "hepor cancel %d"`, id, err, id)
	}
	if !job.State.Ended() || job.State == protocol.Cancelled {
		console.Progress(cmd, "cancelled job %d", id)
	}
	return cause
}

// Submit connects and submits a job, and prints any warning or contract that it gets. An interrupt does not cancel the
// request.
func Submit(cmd *cobra.Command, spec protocol.JobSpec) (c *client.Client, id protocol.JobID, err error) {
	c, err = cli.Connect()
	if err != nil {
		return nil, 0, err
	}
	// An interrupt must not leave a job behind whose ID nobody knows.
	id, err = c.Submit(context.WithoutCancel(cmd.Context()), spec)
	if err != nil {
		return nil, 0, fmt.Errorf("submit %s: %w", spec.Name, err)
	}
	warnOfPartition(cmd, c, &spec, id)
	printContract(cmd, c, &spec, id)
	return c, id, nil
}
