package wire

import (
	"cmp"

	"github.com/heporcloud/hepor/protocol"
)

// Serial orders one host's Reports, across restarts and boots.
type Serial struct {
	// Life counts the starts of the agent, and is stored before the first Report.
	Life uint64 `json:"life"`
	// Count rises within a life whenever a Report's content is new.
	Count uint64 `json:"count"`
}

// Compare returns a negative number if s is older than other, and a positive one if it is newer.
func (s Serial) Compare(other Serial) int {
	return cmp.Or(cmp.Compare(s.Life, other.Life), cmp.Compare(s.Count, other.Count))
}

// Report is all that an agent has to tell the engine. It is sent on connecting, on any change other than of a counter,
// and every five minutes for the counters, and resent until a Desired has Seen it.
type Report struct {
	Version int                `json:"version"`
	Serial  Serial             `json:"serial"`
	Machine protocol.MachineID `json:"machine"`
	Boot    protocol.BootID    `json:"boot"`
	Facts   protocol.HostFacts `json:"facts"`
	// Obeyed is the Stamp of the newest Desired for this Boot that the agent has acted on, or zero.
	Obeyed Stamp `json:"obeyed"`

	// Attempts are by rising ID. They include those of earlier boots whose results are not yet acknowledged.
	Attempts []AttemptReport `json:"attempts,omitempty"`
	// Assignments are those of the Attempts, from each connection until a Report is Seen. A leader that was restored
	// from a backup may know nothing else of them.
	Assignments []Assignment `json:"assignments,omitempty"`
	// Idle counts the energy of this boot that was drawn while no attempt ran, or for foreign load. The attempts share
	// all the rest.
	Idle protocol.Energy `json:"idle"`

	Conditions protocol.Conditions `json:"conditions,omitzero"`
	// Confirmed is the sleep that the agent confirms: it has no attempt, unsent result or Blocker, and takes no work. It
	// falls back to zero if a Blocker appears.
	Confirmed protocol.IntentID `json:"confirmed,omitempty"`
}

// AttemptReport is the progress of one attempt.
type AttemptReport struct {
	ID      protocol.AttemptID `json:"id"`
	Started bool               `json:"started,omitempty"`
	PID     int                `json:"pid,omitempty"`
	// Steps, which comes with Started, is as in AllocatedHost.
	Steps string `json:"steps,omitempty"`
	// Energy counts the attempt's share of its host's energy.
	Energy protocol.Energy `json:"energy"`
	// Listening, Sent and Unsent are steps of a Move. Sent and Unsent name the new attempt, and Failure goes with Unsent.
	Listening string             `json:"listening,omitempty"`
	Sent      protocol.AttemptID `json:"sent,omitempty"`
	Unsent    protocol.AttemptID `json:"unsent,omitempty"`
	Failure   string             `json:"failure,omitempty"`
	// Replica is set in a service.
	Replica protocol.ReplicaReport `json:"replica,omitzero"`
	// Result is set once the attempt has ended and the controllers hold its output.
	Result *protocol.Result `json:"result,omitempty"`
}
