package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/protocol"
)

// teller says why something waits, once for each reason.
type teller struct {
	cmd     *cobra.Command
	subject string
	last    protocol.WaitReason
}

func (t *teller) tell(reason string) { t.tellWait(protocol.WaitReason{Waiting: reason}) }

func (t *teller) tellWait(reason protocol.WaitReason) {
	if reason.Waiting != "" && !reason.SameWait(t.last) {
		t.last = reason
		progress(t.cmd, "%s: %s", t.subject, reason.Waiting)
	}
}

func jobTeller(cmd *cobra.Command, id protocol.JobID) *teller {
	return &teller{cmd: cmd, subject: fmt.Sprintf("job %d waits", id)}
}
