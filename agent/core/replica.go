package core

import "github.com/heporcloud/hepor/protocol"

// ReplicaState is what is known of an attempt that is a service's replica.
type ReplicaState struct {
	Replica protocol.ReplicaReport `json:"replica,omitzero"`
	// failures counts the probes in a row that have failed in this life.
	failures int
}

// SetReplicaAddress tells the Core where a replica is to listen.
func (c *Core) SetReplicaAddress(id protocol.AttemptID, address string) {
	if i, known := c.search(id); known {
		c.memory.Attempts[i].Replica.Address, c.reporter.changed = address, true
	}
}

// Probed records the result of a replica's health check, which passed if failure is empty. One pass makes a replica
// healthy, and limit consecutive failures make a healthy one permanently unhealthy. The leader decides how long it may
// take to start.
func (c *Core) Probed(id protocol.AttemptID, failure string, limit int) {
	i, known := c.search(id)
	if !known || !c.memory.Attempts[i].alive() || c.memory.Attempts[i].Order != Run {
		return
	}
	a := &c.memory.Attempts[i]
	next := a.Replica
	a.failures++
	switch {
	case next.Health == protocol.Unhealthy:
	case failure == "":
		a.failures, next.Health, next.Failure = 0, protocol.Healthy, ""
	case next.Health == "" && a.failures&(a.failures-1) == 0: // at powers of two only, since each change is a Raft entry
		next.Failure = failure
	case next.Health == protocol.Healthy && a.failures >= limit:
		next.Health, next.Failure = protocol.Unhealthy, failure
	}
	if next != a.Replica {
		a.Replica, c.reporter.changed = next, true
	}
}
