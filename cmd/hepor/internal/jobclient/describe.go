package jobclient

import (
	"fmt"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// DescribeMove says whether a task moves live or by a restart.
func DescribeMove(live bool) string {
	if live {
		return "live"
	}
	return "by a restart"
}

// DescribeEnd says how a job ended.
func DescribeEnd(job protocol.Job) string {
	switch job.State {
	case protocol.Failed:
		return fmt.Sprintf("job %d failed: %s", job.ID, DescribeOutcome(job.Outcome, *job.ExitCode, job.Message))
	case protocol.Cancelled:
		if job.Message != "" {
			return fmt.Sprintf("job %d was cancelled: %s", job.ID, job.Message)
		}
		return fmt.Sprintf("job %d was cancelled", job.ID)
	default:
		return fmt.Sprintf("job %d %s", job.ID, job.State)
	}
}

// DescribeOutcome says how a task ended, with the message in brackets if there is one.
func DescribeOutcome(outcome protocol.Outcome, code int, message string) string {
	words := strings.ReplaceAll(string(outcome), "-", " ")
	if outcome == protocol.Exited {
		words = fmt.Sprintf("exit code %d", code)
	}
	if message != "" {
		words += " (" + message + ")"
	}
	return words
}
