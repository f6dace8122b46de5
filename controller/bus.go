package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// electionsBeforeCutOff is how many election timeouts a controller keeps its agents without a way to the leader.
const electionsBeforeCutOff = 6

// busRunner runs this controller's NATS server, and decides when it admits agents.
type busRunner struct {
	config    *Config
	replica   *replica
	identity  *pki.Controller
	listeners *listeners
	// report has the leader record an event.
	report func(context.Context, state.Note) error

	// current is nil while no server runs.
	current atomic.Pointer[bus.Bus]
	// admitting is set while agents can reach the leader through this controller.
	admitting atomic.Bool
	clones    cloneReports
}

// run runs the NATS server from when this controller knows the members. The server cannot drop one route, so it is
// started anew when a member has been removed.
func (r *busRunner) run(ctx context.Context) error {
	for backoff.Sleep(ctx, pollInterval) {
		if cluster := r.replica.access.current(); r.replica.isMember(cluster) {
			r.listeners.release(busPort, routePort)
			b, err := bus.Start(r.options(ctx, cluster))
			if err != nil {
				return err
			}
			r.current.Store(b)
			r.watch(ctx, b, len(cluster.Removed))
			r.current.Store(nil)
			r.admitting.Store(false)
			b.Close()
		}
	}
	return nil
}

func (r *busRunner) options(ctx context.Context, cluster *state.Cluster) bus.Options {
	options := bus.Options{
		Self: r.replica.self, Host: r.listeners.host, ForAgents: r.identity.ForAgents(), ForPeers: r.identity.ForPeers(),
		Enrolled: r.replica.access.enrolled, Lost: func() { r.reportLoss(ctx) }, Log: r.config.Log,
		Cloned: func(host protocol.HostName, machine protocol.MachineID) { r.reportClone(ctx, host, machine) },
	}
	for _, member := range cluster.Members {
		if member.Name != r.replica.self.Name {
			options.Routes = append(options.Routes, member.Route)
		}
	}
	return options
}

// reportLoss tells the engine, if this controller leads, that agents' messages may have been lost.
func (r *busRunner) reportLoss(ctx context.Context) {
	if t := r.replica.term.Load(); t != nil {
		t.Post(ctx, engine.BusLost{})
	}
}

// watch admits agents only while their messages can reach the leader, so that otherwise they move to another
// controller. It returns when ctx ends or another member has been removed.
func (r *busRunner) watch(ctx context.Context, b *bus.Bus, removed int) {
	var reached time.Time
	var routes []string
	var leaderName string
	for ok := true; ok && len(r.replica.access.current().Removed) == removed; ok = backoff.Sleep(ctx, 2*pollInterval) {
		before := len(routes)
		routes = b.Routes()
		if len(routes) < before {
			r.reportLoss(ctx)
		}
		leader, known := r.replica.Leader()
		if known && (leader.Name == r.replica.self.Name || slices.Contains(routes, leader.Name)) {
			reached = time.Now()
		}
		if leader.Name != leaderName {
			leaderName = leader.Name
			r.replica.changes.notify()
		}
		reachable := time.Since(reached) < electionsBeforeCutOff*r.config.ElectionTimeout.Std()
		b.Admit(reachable)
		was := r.admitting.Swap(reachable)
		if was && !reachable {
			r.config.Log.Warn("cut off from the leader; sending the agents to other controllers")
		}
	}
}

// cloneReports remembers when each host's clone was last reported, since a refused agent tries for ever.
type cloneReports struct {
	mu       sync.Mutex
	reported map[protocol.HostName]time.Time
}

func (c *cloneReports) due(host protocol.HostName) bool {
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

// reportClone raises an alert about a cloned host, since NATS cannot tell the refused agent the reason.
func (r *busRunner) reportClone(ctx context.Context, host protocol.HostName, machine protocol.MachineID) {
	if !r.clones.due(host) {
		return
	}
	note := state.Note{
		Kind: protocol.EventAlert, Code: protocol.EventHostKeyCloned, Host: host,
		Message: fmt.Sprintf(
			"refused the machine %.64q, which has the key of %s: if its disk is a clone, empty the agent's state folder "+
				"and join it under its own name", machine, host),
	}
	if r.report(ctx, note) != nil {
		r.config.Log.Warn(note.Message)
	}
}

// recheck disconnects the agents that are no longer enrolled.
func (r *busRunner) recheck() {
	if b := r.current.Load(); b != nil {
		b.Recheck()
	}
}

func send[T any](r *busRunner, topic wire.Topic, host protocol.HostName, message T) error {
	if b := r.current.Load(); b != nil {
		return bus.Send(b, topic, host, message)
	}
	return errors.New("the bus is starting")
}
