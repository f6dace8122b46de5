package wire

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Epoch counts restores from a backup, so that a restored cluster's messages are newer than those of the one that it
// replaces.
type Epoch uint64

// Term is a Raft term. It has at most one leader.
type Term uint64

// Stamp orders Desired messages.
type Stamp struct {
	Epoch    Epoch  `json:"epoch"`
	Term     Term   `json:"term"`
	Revision uint64 `json:"revision"`
}

// Compare returns a negative number if s is older than other, and a positive one if it is newer.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Term, other.Term),
		cmp.Compare(s.Revision, other.Revision))
}

// Desired is all that the leader wants of one host. It is resent until a Report acknowledges its Stamp.
//
// An agent ignores one with an older Stamp than it has obeyed. It answers one with a newer Stamp by a Report, and one
// for another Boot by a Report and nothing else. From one with the same Stamp it takes only Seen.
type Desired struct {
	Version int             `json:"version"`
	Stamp   Stamp           `json:"stamp"`
	Boot    protocol.BootID `json:"boot"`
	// Seen is the newest Report whose content is committed.
	Seen Serial `json:"seen"`

	// Attempts are all that should be on the host, by rising ID. Leaving one out acknowledges its result; if it is still
	// alive, the agent kills it at once and forgets it.
	Attempts []Assignment `json:"attempts,omitempty"`

	// Sleep asks the agent to confirm that the host is empty and will stay so. A confirmation binds the agent, across
	// its own restarts, until a Desired without that intent, or the next boot.
	Sleep protocol.IntentID `json:"sleep,omitempty"`
	// Halt asks the agent to end the host itself. It does so only while its confirmation of Sleep stands.
	Halt Halt `json:"halt,omitempty"`

	Config AgentConfig `json:"config"`
}

// Halt is how an agent ends its host.
type Halt string

// The ways to halt.
const (
	HaltShutdown Halt = "shutdown"
	HaltSuspend  Halt = "suspend"
)

// Assignment is an attempt that belongs on a host.
type Assignment struct {
	ID   protocol.AttemptID `json:"id"`
	Job  protocol.JobID     `json:"job"`
	Task int                `json:"task"`
	Spec protocol.SpecHash  `json:"spec"`
	// Epoch is the one in which the attempt was placed. One from an earlier epoch that the agent does not know may have
	// run since the backup was taken, so the agent reports it Lost and does not start it.
	Epoch    Epoch             `json:"epoch,omitempty"`
	Platform protocol.Platform `json:"platform"`
	Devices  protocol.Grant    `json:"devices,omitzero"`
	// TimeLimit replaces that of the job's spec, which an agent fetches only once. Zero is no limit.
	TimeLimit protocol.Duration `json:"time_limit_s,omitempty"`
	// Reserved is what the attempt holds, for the agent to tell a restored leader. It is zero for one that also needs
	// ports, or the whole host.
	Reserved protocol.Resources `json:"reserved,omitzero"`
	// Shrunk, if set, is the CPU reserved for an attempt that has less reserved than its job asks for. Its limits are
	// still the request, but the host's other tasks have priority.
	Shrunk protocol.CPU `json:"shrunk,omitempty"`
	// Move is set while the attempt takes part in a migration.
	Move Move `json:"move,omitzero"`
	// Stop asks for the attempt's end. One that has not started never does, and is reported Stopped.
	Stop bool `json:"stop,omitempty"`
	// Lease, if set, kills the attempt this long after the agent first sent the newest Report that was Seen. The agent
	// renews it by sending a Report every third of that time.
	Lease protocol.Duration `json:"lease_s,omitempty"`
}

// Move is one side's part in a migration, which hands a task from its attempt on one host to a new attempt on another.
// The two never run at once, because neither continues after the handover until the leader says so:
//
//  1. The new attempt is assigned with Receive. Its agent gets ready, runs nothing, and reports Listening until step 3.
//  2. The old attempt gets To and Address. Its agent sends the task, leaves it halted, and reports Sent. If that fails
//     it lets the task go on, reports Unsent, and does not try again.
//  3. The new attempt loses Receive. Its agent lets the task go on and reports Started, or else the result HostFault,
//     which promises that the task has not run there.
//  4. The old attempt gets Stop, and ends without ever going on.
//
// If the old attempt loses To without getting Stop, the migration is off: its agent lets the task go on where it is.
type Move struct {
	// Live moves a running VM. Otherwise the task is restarted with its checkpoint folder.
	Live    bool `json:"live,omitempty"`
	Receive bool `json:"receive,omitempty"`
	// To is the new attempt, and Address what its agent reported as Listening. No sending begins without an Address.
	To      protocol.AttemptID `json:"to,omitempty"`
	Address string             `json:"address,omitempty"`
}

// MinTimeout is AgentConfig.Timeout in all but large fleets.
const MinTimeout = protocol.Duration(2 * time.Second)

// AgentConfig is the part of the cluster's settings that an agent needs.
type AgentConfig struct {
	Heartbeat protocol.Duration `json:"heartbeat_s"`
	// Timeout is how long a controller may take to answer, and how often the agent pings it. Zero is MinTimeout.
	Timeout protocol.Duration `json:"patience_s,omitempty"`
	// Curve estimates the host's watts where no meter does, and gives the idle part of them.
	Curve     protocol.Curve     `json:"curve"`
	Readiness protocol.Readiness `json:"readiness,omitzero"`
	// Ignore is as in HostConfig.
	Ignore protocol.WorkloadPatterns `json:"ignore,omitempty"`
	// IdleAfter is set on a desktop, whose agent then reports Conditions.OwnerActive.
	IdleAfter protocol.Duration `json:"idle_after_s,omitempty"`
	// Cap, if set, is to be kept by limiting the processors' frequency, for want of a BMC that can.
	Cap protocol.Watts `json:"cap_watts,omitempty"`
	// Login has the agent serve "hepor login".
	Login bool `json:"login,omitempty"`
	// Controllers are the cluster's current members.
	Controllers []protocol.Endpoints `json:"controllers,omitempty"`
}

// SpecRequest asks for what an attempt on the sender's own host is to run.
type SpecRequest struct {
	Attempt protocol.AttemptID `json:"attempt"`
	// Allocation asks for that in place of the job.
	Allocation bool `json:"allocation,omitempty"`
}

// SpecReply answers a SpecRequest.
type SpecReply struct {
	Error *protocol.Error  `json:"error,omitempty"`
	Spec  protocol.JobSpec `json:"spec,omitzero"`
	// Account is the Unix account to run as. Empty means the agent's own, which only emulated hosts accept.
	Account string `json:"account,omitempty"`
	// Root allows an Account whose user ID is 0.
	Root bool `json:"root,omitempty"`
	// MoveKey secures the migration in which the attempt takes part. Only its two hosts are given it.
	MoveKey    []byte               `json:"move_key,omitempty"`
	Allocation *protocol.Allocation `json:"allocation,omitempty"`
}

// MeterReading hands an agent what its BMC has just measured.
type MeterReading struct {
	Watts protocol.Watts `json:"watts"`
}

// WakeRelay asks an agent to send a Wake-on-LAN packet on its own subnet.
type WakeRelay struct {
	MAC string `json:"mac"`
}
