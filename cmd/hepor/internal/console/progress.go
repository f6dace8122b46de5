package console

import (
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/protocol"
)

// ProgressPrinter prints on stderr why something is still awaited, but only when the reason changes.
type ProgressPrinter struct {
	cmd     *cobra.Command
	subject string
	last    protocol.WaitReason
}

// NewProgressPrinter returns a printer whose lines begin with subject.
func NewProgressPrinter(cmd *cobra.Command, subject string) *ProgressPrinter {
	return &ProgressPrinter{cmd: cmd, subject: subject}
}

// PrintWait prints a reason, unless it is empty or differs from the last one only in its countdown.
func (p *ProgressPrinter) PrintWait(reason protocol.WaitReason) {
	if reason.Waiting != "" && !reason.SameWait(p.last) {
		p.last = reason
		Progress(p.cmd, "%s: %s", p.subject, reason.Waiting)
	}
}

// PrintJob is PrintWait for a job's reason. It suits client.Client.Wait.
func (p *ProgressPrinter) PrintJob(job protocol.Job) { p.PrintWait(job.WaitReason) }

// Print is PrintWait for a reason that has no code.
func (p *ProgressPrinter) Print(reason string) { p.PrintWait(protocol.WaitReason{Waiting: reason}) }

// Reset forgets the last reason, so that it is printed again if it recurs.
func (p *ProgressPrinter) Reset() { p.last = protocol.WaitReason{} }
