// Package platform is the interface between the agent and each way to run a task. It implements none of them;
// agent/platforms.go registers those that do.
package platform

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/cgroup"
	"github.com/heporcloud/hepor/agent/internal/device"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// ErrNeverStarted is what Attach returns for an attempt whose program has certainly not run.
var ErrNeverStarted = errors.New("the attempt never started")

// JobError is an error of Start for which the job is to blame, such as an image that does not exist.
type JobError struct{ Cause error }

func (e JobError) Error() string { return e.Cause.Error() }
func (e JobError) Unwrap() error { return e.Cause }

// Task is what an attempt runs. Its times, like all here, are readings of procfs.Uptime.
type Task struct {
	Attempt protocol.AttemptID `json:"attempt"`
	Job     protocol.JobID     `json:"job"`
	Index   int                `json:"index"`
	Host    protocol.HostName  `json:"host"`
	// Spec is as it runs on the host's architecture.
	Spec    protocol.JobSpec `json:"spec"`
	Account account.Account  `json:"account"`
	// Shrunk is as in wire.Assignment.
	Shrunk  protocol.CPU  `json:"shrunk,omitempty"`
	Devices device.Access `json:"devices,omitzero"`
	// LeaseEnd is zero without a lease.
	LeaseEnd time.Duration `json:"lease_end_ns,omitempty"`
	// Allocation is set for a gang or a Slurm job, and with it Address, the host's own.
	Allocation *protocol.Allocation `json:"allocation,omitempty"`
	Address    netip.Addr           `json:"address,omitzero"`
	// PortAddress is where the Spec's Ports are opened.
	PortAddress netip.Addr `json:"port_address,omitzero"`
	// Stdin is set if the task reads that of its job's client.
	Stdin bool `json:"stdin,omitempty"`
	// Receive is set if the task is to arrive from another host.
	Receive *Reception `json:"receive,omitempty"`
}

// GuestName is the host name of the task's VM.
func (t *Task) GuestName() string { return fmt.Sprintf("hepor-%s-%d", t.Job, t.Index) }

// Reception says how an attempt receives a migrating task.
type Reception struct {
	Live bool `json:"live,omitempty"`
	// Address is the host's own, on which to listen.
	Address netip.Addr `json:"address"`
	Key     []byte     `json:"key"`
}

// Platform runs attempts so that they outlive the agent. Its methods may be called concurrently. A platform starts an
// attempt with process.Platform.StartMonitor, so that one package stores, lists and removes the attempts of all.
type Platform interface {
	// Detect returns an error if the host cannot run this platform. A platform of VMs also returns
	// protocol.HostFacts.Hypervisor. It is called every minute, so it must be cheap.
	Detect() (hypervisor string, err error)
	// Start begins an attempt, and gives up preparing it when ctx ends. Any error but a JobError is the host's fault.
	Start(ctx context.Context, task Task) (Attempt, error)
	// Attach finds an attempt that an earlier run of the agent started.
	Attach(protocol.AttemptID) (Attempt, error)
}

// Attempt is a handle on a started attempt.
type Attempt interface {
	// Changed receives after the Status has changed or output has grown.
	Changed() <-chan struct{}
	Status() Status
	// Output returns a stream's spool as a segment.Stream, which is complete once there is a Result. It is marked with
	// the protocol.LossCause of whatever was dropped.
	Output(protocol.Stream) string
	// Command passes on an order, and never blocks.
	Command(Order)
	// CPUTime and Memory return what the attempt has used and now holds. They are cheap.
	CPUTime() time.Duration
	Memory() protocol.Bytes
	// Group returns the cgroup of the process that the shim starts. It exists from Status.PID until Status.Result.
	Group() cgroup.Group
	// Detach releases the handle. The attempt keeps running.
	Detach()
}

// Stdin is the spool that the agent fills for a task with Status.Stdin. It then leaves one of the marks.
const Stdin protocol.Stream = "stdin"

// The marks of Stdin: the client's stdin has ended, or the client disconnected before that.
const (
	StdinEnded     = "ended"
	StdinAbandoned = "abandoned"
)

// Order is the agent's desired state of an attempt. It is idempotent.
type Order struct {
	// Stop asks for a graceful end, as Stopped, and Kill for an end at once, as Lost.
	Stop     bool          `json:"stop,omitempty"`
	Kill     bool          `json:"kill,omitempty"`
	LeaseEnd time.Duration `json:"lease_end_ns,omitempty"`
	// TimeLimit and Move, if set, replace the last ones.
	TimeLimit *protocol.Duration `json:"time_limit_s,omitempty"`
	Move      *Move              `json:"move,omitempty"`
}

// Move is the desired state of a migration, as wire.Move describes. A received task resumes once Receive is unset. A
// task is sent, once, when To and Key are set, and resumes here if To then changes.
type Move struct {
	wire.Move
	Key []byte `json:"key,omitempty"`
}

// Progress is how far a migration has got, as in wire.AttemptReport.
type Progress struct {
	Listening string             `json:"listening,omitempty"`
	Sent      protocol.AttemptID `json:"sent,omitempty"`
	Unsent    protocol.AttemptID `json:"unsent,omitempty"`
	Failure   string             `json:"failure,omitempty"`
}

// Outside is the part of an attempt that runs in another program's cgroup, as a container does.
type Outside struct {
	// Group is set while it runs. CPUTime and PeakMemory are of the starts that have ended.
	Group      cgroup.Group   `json:"group,omitzero"`
	CPUTime    time.Duration  `json:"cpu_ns,omitempty"`
	PeakMemory protocol.Bytes `json:"peak_memory_bytes,omitempty"`
}

// Status is how far an attempt has got.
type Status struct {
	// Ancestor is the process from which all of the attempt's processes descend, but for a container's, which
	// descend from PID.
	Ancestor int `json:"ancestor,omitempty"`
	// PID is set once the program runs. For a received task, that is when it has resumed.
	PID      int      `json:"pid,omitempty"`
	Progress Progress `json:"progress,omitzero"`
	Outside  Outside  `json:"outside,omitzero"`
	// Steps comes with PID, and is as in protocol.AllocatedHost.
	Steps string `json:"steps,omitempty"`
	// Stdin is as in Task.
	Stdin bool `json:"stdin,omitempty"`
	// Result is set once none of the attempt's processes is left, which was so at Ended.
	Result *protocol.Result `json:"result,omitempty"`
	Ended  time.Duration    `json:"ended_ns,omitempty"`
}
