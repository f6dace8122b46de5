package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/protocol"
)

// teller says why something waits, once for each reason.
type teller struct {
	cmd     *cobra.Command
	subject string
	last    string
}

func (t *teller) tell(reason string) {
	// A forecast that counts down is no new reason.
	if gist, _, _ := strings.Cut(reason, "about "); reason != "" && gist != t.last {
		t.last = gist
		progress(t.cmd, "%s: %s", t.subject, reason)
	}
}

func jobTeller(cmd *cobra.Command, id protocol.JobID) *teller {
	return &teller{cmd: cmd, subject: fmt.Sprintf("job %d waits", id)}
}
