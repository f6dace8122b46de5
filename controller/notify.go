package controller

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	maxNotices    = 10_000
	notifyTimeout = 30 * time.Second
)

// notice is what the notification command is told of a job.
type notice struct {
	job  protocol.JobID
	text string
	env  []string
}

// notifier runs Config.NotifyCommand for the jobs that ask for it. Notices that wait when the term ends are lost.
type notifier struct {
	command []string
	log     *slog.Logger
	notices chan notice
}

func newNotifier(command []string, log *slog.Logger) *notifier {
	return &notifier{command: command, log: log, notices: make(chan notice, maxNotices)}
}

// JobEnded implements loop.Effects.
func (n *notifier) JobEnded(job *state.Job) { n.enqueue(job, func() notice { return noticeOf(job) }) }

// Rebooked implements loop.Effects.
func (n *notifier) Rebooked(job *state.Job, event protocol.Event) {
	n.enqueue(job, func() notice {
		return noticeOn(job, fmt.Sprintf("Hepor job %d has a change of contract", job.ID), "Your "+event.Message+".\n")
	})
}

func (n *notifier) enqueue(job *state.Job, write func() notice) {
	if !job.Spec.Notify || len(n.command) == 0 {
		return
	}
	select {
	case n.notices <- write():
	default:
		n.log.Warn("the notification command has fallen behind; a notice is dropped", "job", job.ID)
	}
}

// noticeOf keeps the user's own text, the job's name, out of the subject and the command line.
func noticeOf(job *state.Job) notice {
	subject := fmt.Sprintf("Hepor job %d %s", job.ID, job.State)
	var text strings.Builder
	fmt.Fprintf(&text, "Job %d, %q, has ended: %s.\n", job.ID, job.Spec.Name, job.State)
	if job.CancelReason != "" {
		fmt.Fprintf(&text, "Cause: %s.\n", job.CancelReason)
	} else if job.Failure != nil {
		fmt.Fprintf(&text, "Cause: %s, with exit code %d.\n", job.Failure.Outcome, job.Failure.ExitCode)
	}
	if !job.Started.IsZero() {
		fmt.Fprintf(&text, "It ran for %s and used %v.\n",
			protocol.Duration(job.Ended.Time.Sub(job.Started.Time)).About(), job.Energy.Total.Joules())
	}
	return noticeOn(job, subject, text.String())
}

func noticeOn(job *state.Job, subject, text string) notice {
	return notice{job: job.ID, text: text, env: []string{
		"HEPOR_JOB_ID=" + job.ID.String(), "HEPOR_JOB_NAME=" + job.Spec.Name, "HEPOR_JOB_STATE=" + string(job.State),
		"HEPOR_USER=" + string(job.Owner), "HEPOR_ACCOUNT=" + job.Account, "HEPOR_SUBJECT=" + subject,
	}}
}

// run runs the command for one notice after another.
func (n *notifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case next := <-n.notices:
			if output, err := next.deliver(ctx, n.command); err != nil {
				n.log.Warn("the notification command failed", "job", next.job, "error", err,
					"output", fmt.Sprintf("%.500s", bytes.TrimSpace(output)))
			}
		}
	}
}

func (n notice) deliver(ctx context.Context, command []string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Env, cmd.WaitDelay = strings.NewReader(n.text), append(os.Environ(), n.env...), time.Second
	return cmd.CombinedOutput()
}
