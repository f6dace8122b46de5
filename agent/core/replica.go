package core

import "github.com/heporcloud/hepor/protocol"

// Probing is what is known of an attempt that is a service's replica.
type Probing struct {
	Replica protocol.ReplicaReport `json:"replica,omitzero"`
	// misses counts the probes in a row that have failed in this life.
	misses int
}

// Serves tells the Core where a replica is to listen.
func (c *Core) Serves(id protocol.AttemptID, address string) {
	if i, known := c.search(id); known {
		c.memory.Attempts[i].Replica.Address, c.reporter.changed = address, true
	}
}

// Probed tells the Core of a replica's probe, which has passed if failure is empty. One pass makes a replica healthy,
// and limit failures in a row make a healthy one unhealthy for good. How long it may take to start is the leader's
// business.
func (c *Core) Probed(id protocol.AttemptID, failure string, limit int) {
	i, known := c.search(id)
	if !known || !c.memory.Attempts[i].alive() || c.memory.Attempts[i].Order != Run {
		return
	}
	a := &c.memory.Attempts[i]
	next := a.Replica
	switch a.misses++; {
	case next.Health == protocol.Unhealthy:
	case failure == "":
		a.misses, next.Health, next.Failure = 0, protocol.Healthy, ""
	case next.Health == "" && a.misses&(a.misses-1) == 0: // ever more seldom, since each change is a Raft entry
		next.Failure = failure
	case next.Health == protocol.Healthy && a.misses >= limit:
		next.Health, next.Failure = protocol.Unhealthy, failure
	}
	if next != a.Replica {
		a.Replica, c.reporter.changed = next, true
	}
}
