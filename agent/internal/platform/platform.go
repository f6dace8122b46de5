// Package platform is what the agent asks of each way to run a task. It holds no implementation.
package platform

import (
	"errors"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/protocol"
)

// ErrNeverStarted is what Attach returns for an attempt whose program has certainly not run.
var ErrNeverStarted = errors.New("the attempt never started")

// Task is what an attempt runs. Its times, like all here, are readings of procfs.Uptime.
type Task struct {
	Attempt protocol.AttemptID `json:"attempt"`
	Job     protocol.JobID     `json:"job"`
	Index   int                `json:"index"`
	Host    protocol.HostName  `json:"host"`
	Spec    protocol.JobSpec   `json:"spec"`
	Account account.Account    `json:"account"`
	// LeaseEnd is zero without a lease.
	LeaseEnd time.Duration `json:"lease_end_ns,omitempty"`
}

// Platform runs attempts so that they outlive the agent. Its methods may be called at once.
type Platform interface {
	// Limits says how tasks are confined, as in protocol.HostFacts.
	Limits() string
	// Start begins an attempt. An error is the host's fault; the job's own faults come as a Result.
	Start(Task) (Attempt, error)
	// Attach finds an attempt that an earlier life of the agent started.
	Attach(protocol.AttemptID) (Attempt, error)
	// List returns the attempts that have not been removed.
	List() []protocol.AttemptID
	// Remove ends what is left of an attempt and deletes its files.
	Remove(protocol.AttemptID) error
}

// Attempt is a handle on one that was started.
type Attempt interface {
	// Changed receives after the Status has changed or output has grown.
	Changed() <-chan struct{}
	Status() Status
	// Output returns the path of a stream's spool, which only grows, and is complete once there is a Result.
	Output(protocol.Stream) string
	// Command passes on an order, and never blocks.
	Command(Order)
	// CPUTime and Memory return what the attempt has used and now holds. They are cheap.
	CPUTime() time.Duration
	Memory() protocol.Bytes
	// Detach lets go of the attempt, which runs on.
	Detach()
}

// Order is all that the agent wants of an attempt. Giving it twice does no harm.
type Order struct {
	// Stop asks for a graceful end, as Stopped, and Kill for an end at once, as Lost.
	Stop     bool          `json:"stop,omitempty"`
	Kill     bool          `json:"kill,omitempty"`
	LeaseEnd time.Duration `json:"lease_end_ns,omitempty"`
}

// Status is how far an attempt has got.
type Status struct {
	// Ancestor is the process from which all of the attempt's processes descend.
	Ancestor int `json:"ancestor,omitempty"`
	// PID is set once the program runs.
	PID int `json:"pid,omitempty"`
	// Result is set once none of the attempt's processes is left, which was so at Ended.
	Result *protocol.Result `json:"result,omitempty"`
	Ended  time.Duration    `json:"ended_ns,omitempty"`
}
