package jobclient

import (
	"context"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/internal/backoff"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/protocol"
)

// printContract prints the contract of a job that has just been submitted, if it gets one within two seconds. It
// ignores errors, since the job has been submitted either way.
func printContract(cmd *cobra.Command, c *client.Client, spec *protocol.JobSpec, id protocol.JobID) {
	if !spec.Flexible() || spec.Hold || !spec.Begin.IsZero() || !spec.After.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
	defer cancel()
	for range (backoff.Policy{First: 10 * time.Millisecond, Max: time.Second}).Tries(ctx) {
		job, err := c.Job(ctx, id)
		if err != nil || job.Contract == nil && job.State != protocol.Pending {
			return
		}
		if job.Contract != nil {
			console.Progress(cmd, "job %d: %s", id, DescribeBooking(job.Contract))
			return
		}
	}
}

// DescribeBooking says what a job's contract promises, or why it has none.
func DescribeBooking(booking *protocol.Booking) string {
	promise := booking.Promised
	if promise == nil {
		return "no contract could be had, so it starts as soon as it can: " + booking.Change
	}
	words := fmt.Sprintf("%s, from %s until %s, with %s on %s", promise.Kind, console.Time(promise.Start),
		console.Time(promise.End),
		ContractSize(promise), console.Abridge(promise.Hosts))
	if promise.Kind == protocol.ContractNow {
		return words
	}
	return words + "; saving " + DescribeSaving(promise)
}

// ContractSize formats a contract's size, such as "4 x 2 cores".
func ContractSize(contract *protocol.Contract) string {
	size := protocol.Resources{CPU: contract.Cores}.String()
	if contract.Tasks > 1 {
		return fmt.Sprintf("%d x %s", contract.Tasks, size)
	}
	return size
}

// DescribeSaving formats a contract's savings in percent.
func DescribeSaving(contract *protocol.Contract) string {
	words := []string{fmt.Sprintf("%.0f%% energy", contract.Saving.Energy)}
	if contract.Cost != nil {
		words = append(words, fmt.Sprintf("%.0f%% cost", contract.Saving.Cost))
	}
	if contract.CO2 != nil {
		words = append(words, fmt.Sprintf("%.0f%% CO2", contract.Saving.CO2))
	}
	return console.Join(words)
}
