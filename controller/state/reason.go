package state

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

// Reason holds the numbers behind a placement. The scheduler computes them, and Apply only stores them.
type Reason struct {
	// Rule is the policy that chose, such as "lowest ERP" or "first fit".
	Rule string `json:"rule"`
	// Runtime and Energy are predicted: Energy is what the placement adds to the cluster's use.
	Runtime protocol.Duration `json:"runtime_s"`
	Energy  protocol.Joules   `json:"energy_joules"`
	// Basis is the number of earlier runs behind Runtime.
	Basis int `json:"basis"`
	// Daily marks a replica, which has no Runtime. Its Energy is that of a day.
	Daily bool `json:"daily,omitempty"`
	// RunnerUp is the first host of the next best choice, if there was one, and Margin its score over the winner's.
	RunnerUp protocol.HostName `json:"runner_up,omitempty"`
	Margin   float64           `json:"margin,omitempty"`
	Hosts    Census            `json:"hosts"`
	// Neighbours is set for a job with a class.
	Neighbours *Neighbours `json:"neighbours,omitempty"`
}

// Census counts the hosts that a placement considered: those that were scored (Weighed), and the others by why not.
type Census struct {
	Weighed int `json:"weighed"`
	// Unsuited hosts have the wrong architecture or name, or are too small.
	Unsuited int `json:"unsuited,omitempty"`
	// Unavailable hosts are drained, held, silent, unready, faulty or too hot.
	Unavailable int `json:"unavailable,omitempty"`
	Full        int `json:"full,omitempty"`
	// Passed hosts were not considered, in a fleet so large that only a shortlist is.
	Passed int `json:"passed,omitempty"`
}

// Words describes r, with the numbers that an operator needs to check it.
func (r *Reason) Words() string {
	if r.Daily {
		return fmt.Sprintf("%s: expected to add %v a day at full load; %s", r.Rule, r.Energy, r.Hosts.Words())
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s: expected to run %s", r.Rule, r.Runtime.About())
	if r.Basis > 0 {
		fmt.Fprintf(&text, " (from %s)", english.Plural(r.Basis, "earlier run", ""))
	} else {
		text.WriteString(" (no earlier runs)")
	}
	fmt.Fprintf(&text, " and to add %v%s", r.Energy, r.Neighbours.words())
	if r.RunnerUp != "" {
		fmt.Fprintf(&text, "; the next best choice, %s, scored %.2f times as much", r.RunnerUp, r.Margin)
	}
	return text.String() + "; " + r.Hosts.Words()
}

// Words lists the counts that are not zero.
func (c Census) Words() string {
	text := fmt.Sprintf("hosts: %d weighed", c.Weighed)
	for _, part := range []struct {
		count int
		name  string
	}{
		{c.Full, "full"}, {c.Unavailable, "unavailable"}, {c.Unsuited, "of the wrong kind or size"},
		{c.Passed, "not on the shortlist"},
	} {
		if part.count > 0 {
			text += fmt.Sprintf(", %d %s", part.count, part.name)
		}
	}
	return text
}
