// Package core is the boundary between a controller and its HTTP API. It holds the interfaces and the plain values that
// cross them, and does no I/O.
package core

import (
	"context"
	"io"
	"time"

	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// Core is a running controller. It checks nobody's rights, and is safe for concurrent use. Refusals are of the type
// *protocol.Error. A method that needs the leader fails elsewhere with the code Unavailable.
type Core interface {
	Replica
	History
	Membership
	Output

	// Key seals job environments and BMC passwords.
	Key() *seal.Key
	// CA returns the CA's certificate as PEM.
	CA() string
	// Fingerprint returns protocol.JoinToken.CA.
	Fingerprint() string
	// SignAgent checks the signature of a PEM certificate request, and returns a PEM certificate for the host together
	// with its state.Identity.Key. It enrols nobody: the bus takes the certificate only while that key is enrolled.
	SignAgent(host protocol.HostName, csr string) (certificate, key string, err error)

	// CheckControl reports why this controller could not use control, without contacting anything.
	CheckControl(control protocol.PowerControl) error
	// Fit fits a host's curve to the readings so far, and hands it to the engine. It needs the leader.
	Fit(ctx context.Context, host protocol.HostName) (Fit, error)
	// Backup streams state and history at one index. It needs the leader, and writes nothing if it is refused.
	Backup(ctx context.Context, to io.Writer) error
}

// Replica is the replicated state.
type Replica interface {
	// Do commits a command, which the caller must not touch again. The error is Outcome.Err, or says why there is no
	// Outcome. It needs the leader.
	Do(ctx context.Context, by protocol.UserName, command state.Command) (state.Outcome, error)
	// Read runs read, linearizably, on the goroutine that owns the state. It needs the leader. The function must be
	// quick, call nothing of Core, and copy what it keeps. It never runs after Read has returned.
	Read(ctx context.Context, read func(View)) error
	// Peek is like Read on this controller's own copy, which may be behind. It needs no leader and no network.
	Peek(ctx context.Context, read func(*state.State)) error
	// Changed returns a channel that closes after the next commit, output or change of leader: at once if few wait, and
	// within a second if thousands do. Take it before reading.
	Changed() <-chan struct{}
}

// View is what a read sees.
type View interface {
	State() *state.State
	// Now is the engine's time.
	Now() state.Moment
	Engine() Engine
	// Live returns what was last heard of a host. Nothing that it points to ever changes.
	Live(host protocol.HostName) Live
}

// Live is the latest that a host's agent and its BMC have reported. Either part may be nil.
type Live struct {
	Stats    *protocol.Stats
	StatsAge time.Duration
	// Silent is set while the agent has not been heard for Settings.SilentAfter.
	Silent     bool
	Reading    *Reading
	ReadingAge time.Duration
}

// Reading is what a BMC said.
type Reading struct {
	// Power is PowerUnknown if the BMC could not be read, and Failure then says why.
	Power   protocol.Power
	Failure string
	// Watts and Cap are nil if there are none.
	Watts, Cap   *protocol.Watts
	Temperatures []protocol.Temperature
	// Fans are shares of full speed.
	Fans []float64
	Heat protocol.Heat
}

// Fit is a curve made from measured watts.
type Fit struct {
	Curve    protocol.Curve
	Readings int
}

// History is what has left the state. It holds all that this controller has applied, so a job that a Read did not find
// is here afterwards, unless it never existed or has expired. Results must not be changed.
type History interface {
	// Job returns an ended job with its spec and attempts, or nil.
	Job(id protocol.JobID) (*state.Job, error)
	// Jobs returns the records of ended jobs, highest ID first. It uses indexes, and does not scan history.
	Jobs(query JobQuery) ([]JobRecord, error)
	// Events returns events, newest first.
	Events(query EventQuery) ([]Event, error)
	Accounts
}

// Event is an event with its place in history.
type Event struct {
	Serial uint64
	protocol.Event
}

// EventQuery selects events. Zero fields do not restrict it.
type EventQuery struct {
	Kinds []protocol.EventKind
	User  protocol.UserName
	Host  protocol.HostName
	Job   protocol.JobID
	Since time.Time
	// After and Before bound Event.Serial, and exclude themselves.
	After, Before uint64
	Limit         int
}

// Membership is the set of controllers. They add themselves, with the seal key.
type Membership interface {
	// Self returns this controller's name and addresses.
	Self() protocol.Endpoints
	// Leader returns the leader as far as this controller knows, and false during an election. Its API is verified by CA
	// under protocol.ServerName.
	Leader() (protocol.Endpoints, bool)
	// Members asks each controller how it is.
	Members(ctx context.Context) []protocol.Member
	// RemoveMember takes a controller out for good. It needs the leader. If that is the one to go, it hands over and
	// fails with Unavailable, for the caller to try again.
	RemoveMember(ctx context.Context, by protocol.UserName, name string) error
	// Transfer hands leadership to the named controller, or with no name to any other. It needs the leader.
	Transfer(ctx context.Context, by protocol.UserName, name string) error
}
