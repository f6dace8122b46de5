package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// electionsBeforeCutOff is how many election timeouts a controller keeps its agents without a way to the leader.
const electionsBeforeCutOff = 6

// keepBus runs the NATS server from when this controller knows the members. The server cannot drop one route, so it is
// started anew when a member has been removed.
func (n *node) keepBus(ctx context.Context) error {
	for pause(ctx, glance) {
		if cluster := n.roster.current(); n.settled(cluster) {
			n.listeners.release(busPort, routePort)
			b, err := bus.Start(n.busOptions(ctx, cluster))
			if err != nil {
				return err
			}
			n.bus.Store(b)
			n.tendBus(ctx, b, len(cluster.Removed))
			n.bus.Store(nil)
			n.attached.Store(false)
			b.Close()
		}
	}
	return nil
}

func (n *node) busOptions(ctx context.Context, cluster *state.Cluster) bus.Options {
	options := bus.Options{
		Self: n.self, Host: n.listeners.host, ForAgents: n.identity.ForAgents(), ForPeers: n.identity.ForPeers(),
		Enrolled: n.roster.enrolled, Lost: func() { n.busLost(ctx) }, Log: n.config.Log,
		Cloned: func(host protocol.HostName, machine protocol.MachineID) { n.reportClone(ctx, host, machine) },
	}
	for _, member := range cluster.Members {
		if member.Name != n.self.Name {
			options.Routes = append(options.Routes, member.Route)
		}
	}
	return options
}

func (n *node) busLost(ctx context.Context) {
	if t := n.term.Load(); t != nil {
		t.Post(ctx, engine.BusLost{})
	}
}

// tendBus admits agents only while their messages can reach the leader, so that otherwise they move on.
func (n *node) tendBus(ctx context.Context, b *bus.Bus, expelled int) {
	var reached time.Time
	var routes []string
	var led string
	for ok := true; ok && len(n.roster.current().Removed) == expelled; ok = pause(ctx, 2*glance) {
		before := len(routes)
		if routes = b.Routes(); len(routes) < before {
			n.busLost(ctx)
		}
		leader, known := n.Leader()
		if known && (leader.Name == n.self.Name || slices.Contains(routes, leader.Name)) {
			reached = time.Now()
		}
		if leader.Name != led {
			led = leader.Name
			n.changes.fire()
		}
		attached := time.Since(reached) < electionsBeforeCutOff*n.config.ElectionTimeout.Std()
		if b.Admit(attached); n.attached.Swap(attached) && !attached {
			n.config.Log.Warn("cut off from the leader; sending the agents to other controllers")
		}
	}
}

// clones remembers when each host's clone was last reported, since a refused agent tries for ever.
type clones struct {
	mu       sync.Mutex
	reported map[protocol.HostName]time.Time
}

func (c *clones) due(host protocol.HostName) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.reported[host]) < time.Hour {
		return false
	}
	if c.reported == nil {
		c.reported = map[protocol.HostName]time.Time{}
	}
	c.reported[host] = time.Now()
	return true
}

// reportClone gives the reason for a refusal, which NATS has no way to pass to the agent.
func (n *node) reportClone(ctx context.Context, host protocol.HostName, machine protocol.MachineID) {
	if !n.clones.due(host) {
		return
	}
	note := state.Note{
		Kind: protocol.EventAlert, Code: protocol.EventHostKeyCloned, Host: host,
		Message: fmt.Sprintf(
			"refused the machine %.64q, which has the key of %s: if its disk is a clone, empty the agent's state folder "+
				"and join it under its own name", machine, host),
	}
	if n.tellLeader(ctx, note) != nil {
		n.config.Log.Warn(note.Message)
	}
}

func (n *node) tellLeader(ctx context.Context, note state.Note) error {
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	leader, _ := n.Leader()
	_, err := call[state.Note, struct{}](ctx, n.peers.members, leader.API, notePath, note)
	return err
}
