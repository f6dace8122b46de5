// Package schedtest builds a state and a fleet for the tests of the scheduler's parts, without a scheduler.
package schedtest

import (
	"cmp"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/scheduler/estimate"
	"github.com/heporcloud/hepor/controller/scheduler/fleet"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// Cluster is a state with a fleet that follows it. Every task is expected to run for its job's Estimate.
type Cluster struct {
	State *state.State
	Clock fleet.Clock
	Fleet *fleet.Fleet
	// Changed, if set, is the fleet's hook of that name.
	Changed func(*fleet.Node)

	t *testing.T
}

// New returns a cluster without hosts, in its first round.
func New(t *testing.T) *Cluster {
	c := &Cluster{State: state.New(), Clock: fleet.Clock{Round: 1}, t: t}
	estimator := estimate.New(c.State, nil, true)
	c.Fleet = fleet.New(c.State, &c.Clock, fleet.Hooks{
		RunOf: func(attempt *state.Attempt) *estimate.Run {
			e := estimator.Blank(attempt.Job())
			e.Span = attempt.Job().Spec.Estimate.Std()
			return e.RunOf(attempt)
		},
		Changed: func(n *fleet.Node) {
			if c.Changed != nil {
				c.Changed(n)
			}
		},
	})
	return c
}

// Cores returns that much CPU.
func Cores(count int) protocol.Resources {
	return protocol.Resources{CPU: protocol.CPU(count) * protocol.Core}
}

// Minute returns the time after that many minutes.
func Minute(count int) state.Time { return state.Time(time.Duration(count) * time.Minute) }

// Apply applies a command that must succeed, and tells the fleet.
func (c *Cluster) Apply(command state.Command) {
	c.t.Helper()
	result := c.State.Apply(state.Batch{At: state.Moment{Time: c.Clock.Now}, Entries: []state.Entry{{Command: command}}})
	if err := result.Outcomes[0].Err; err != nil {
		c.t.Fatalf("%s: %v", state.Name(command), err)
	}
	for _, host := range result.Hosts {
		if n := c.Fleet.Node(host.Name); n != nil {
			c.Fleet.HostChanged(n, 0)
		}
	}
}

// NextRound begins a round, and refreshes all nodes.
func (c *Cluster) NextRound() {
	c.Clock.Round++
	for _, n := range c.Fleet.Nodes {
		c.Fleet.Refresh(n)
	}
}

// AddHost adds a ready host at the reference clock, and begins a round. The host draws 100 to 200 W, and 5 W when off.
// Its boot takes a minute at 150 W.
func (c *Cluster) AddHost(name protocol.HostName, capacity protocol.Resources) *fleet.Node {
	c.t.Helper()
	capacity.Memory = cmp.Or(capacity.Memory, 8*protocol.GiB)
	c.Apply(&state.Configure{Host: name, Config: protocol.HostConfig{Model: protocol.PowerModel{
		Watts: protocol.Curve{100, 200}, OffWatts: 5,
		Boot: protocol.Transition{Time: protocol.Duration(time.Minute), Watts: 150},
	}}})
	c.Apply(&state.Describe{Host: name, Facts: protocol.HostFacts{
		Arch: protocol.AMD64, Model: "server", MHz: state.ReferenceMHz, Emulated: true, Capacity: capacity,
	}})
	c.Apply(&state.Boot{Host: name, Boot: "boot", Serial: wire.Serial{Life: 1}})
	n := c.Fleet.Add(c.State.Host(name))
	c.Fleet.HostChanged(n, 0)
	c.Offer(n, fleet.Offer{Availability: fleet.Ready})
	return n
}

// Offer replaces a host's offer, and begins a round.
func (c *Cluster) Offer(n *fleet.Node, offer fleet.Offer) {
	c.Fleet.SetOffer(n, offer)
	c.NextRound()
}

// Submit adds a job, which some host must be able to hold.
func (c *Cluster) Submit(owner protocol.UserName, spec protocol.JobSpec) *state.Job {
	c.t.Helper()
	spec.Command = []string{"work"}
	submit := &state.Submit{ID: c.State.LastJob + 1}
	submit.Owner, submit.Spec = owner, spec.WithDefaults(protocol.AMD64)
	c.Apply(submit)
	return c.State.Jobs[submit.ID]
}

// Run starts a task of ada's on a host, and begins a round.
func (c *Cluster) Run(n *fleet.Node, cores int, length time.Duration) {
	c.t.Helper()
	job := c.Submit("ada", protocol.JobSpec{Cores: Cores(cores).CPU, Estimate: protocol.Duration(length)})
	c.Apply(&state.Place{
		Job: job.ID, First: c.State.LastAttempt + 1, Platform: protocol.Process,
		Shares: []state.Share{{Host: n.Host.Name, Tasks: 1}},
	})
	c.NextRound()
}
