package controller

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// glance is how often cheap local conditions are looked at.
const glance = 50 * time.Millisecond

// term is this controller's time as leader. It is the engine's loop.Effects and the BMCs' power.Leader.
type term struct {
	*loop.Leadership
	*power.Fleet
	node    *node
	alerts  chan protocol.Event
	notices chan notice
}

// await waits for one of Raft's futures, which take no context.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case <-ctx.Done():
		return protocol.Unavailable.Errorf("the controllers did not agree in time: %v", ctx.Err())
	case err := <-done:
		if err != nil {
			return protocol.Unavailable.Errorf("the controllers could not agree: %v; try again", err)
		}
		return nil
	}
}

// campaign leads whenever Raft says so. All batches go to Raft from this goroutine, so none from a dropped engine can
// follow the barrier of the next.
func (n *node) campaign(ctx context.Context) error {
	for ctx.Err() == nil {
		if n.raft.State() == raft.Leader {
			if err := n.lead(ctx); ctx.Err() == nil {
				n.config.Log.Info("no longer leading", "cause", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-n.raft.LeaderCh():
		case <-time.After(glance):
		}
	}
	return nil
}

func (n *node) leadsIn(number wire.Term) bool {
	return n.raft.State() == raft.Leader && wire.Term(n.raft.CurrentTerm()) == number
}

func (n *node) lead(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	number := wire.Term(n.raft.CurrentTerm())
	if err := await(ctx, n.raft.Barrier(0)); err != nil {
		return err
	}
	if err := n.beginGeneration(ctx); err != nil {
		return err
	}
	t := &term{
		Leadership: n.loop.NewLeadership(number), node: n,
		alerts: make(chan protocol.Event, maxAlerts), notices: make(chan notice, maxNotices),
	}
	t.Fleet = power.NewFleet(n.board, t)
	defer n.retire(t)
	if err := t.Take(ctx, t); err != nil {
		return err
	}
	n.replicas.Lead(true)
	n.term.Store(t)
	n.changes.fire()
	n.tasks.Go(func() { t.listen(ctx) })
	n.tasks.Go(func() { n.postAlerts(ctx, t.alerts) })
	n.tasks.Go(func() { n.notify(ctx, t.notices) })
	n.tasks.Go(func() { n.finishUpgrade(ctx) })
	n.config.Log.Info("leading", "term", number)
	for n.leadsIn(number) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-t.Ended():
			return loop.NotLeader()
		case <-n.raft.LeaderCh():
		case batch := <-t.Batches():
			if !n.leadsIn(number) {
				break
			}
			if err := await(ctx, n.raft.Apply(batch, 0)); err != nil {
				return err
			}
		}
	}
	return errors.New("the term is over")
}

func (n *node) retire(t *term) {
	t.Stop()
	n.term.Store(nil)
	n.replicas.Lead(false)
	t.Leave()
	n.changes.fire()
	n.tasks.Go(func() {
		if err := t.Close(); err != nil {
			n.config.Log.Warn("could not log out of every BMC", "error", err)
		}
	})
}

// beginGeneration commits what must come before any decision in a new, restored or recovered cluster.
func (n *node) beginGeneration(ctx context.Context) error {
	charter := n.folder.identity.Charter
	var batch state.Batch
	err := n.loop.Peek(ctx, func(s *state.State) {
		if s.Cluster.Generation == charter.Generation {
			return
		}
		var first state.Command = &state.Restore{Complete: n.folder.identity.Complete}
		if s.Cluster.Generation == "" {
			first = &state.SetSettings{Settings: *n.config.Settings}
		}
		now := time.Now()
		batch.At = state.At(s.Resume(now), now)
		batch.Entries = []state.Entry{
			{Command: &state.Upgrade{To: state.LatestFormat}}, // it has no other member yet
			{Command: first},
			{Command: &state.Bootstrap{Charter: charter, Founder: n.self}},
		}
	})
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	data, err := batch.Encode()
	if err != nil {
		return err
	}
	return await(ctx, n.raft.Apply(data, 0))
}

// stepDown spares the others an election's wait, if it can.
func (n *node) stepDown(ctx context.Context) {
	if n.raft.State() == raft.Leader && len(n.otherVoters()) > 0 {
		ctx, cancel := context.WithTimeout(ctx, 2*n.config.ElectionTimeout.Std())
		defer cancel()
		_ = await(ctx, n.raft.LeadershipTransfer()) // then they hold an election
	}
}

// Confirm implements power.Leader.
func (t *term) Confirm(ctx context.Context) error {
	if err := await(ctx, t.node.raft.VerifyLeader()); err != nil {
		return err
	}
	if !t.node.leadsIn(t.Term()) {
		return loop.NotLeader()
	}
	return nil
}

func send[T any](n *node, topic wire.Topic, host protocol.HostName, message T) error {
	if b := n.bus.Load(); b != nil {
		return bus.Send(b, topic, host, message)
	}
	return errors.New("the bus is starting")
}

// Desire implements loop.Effects. The engine sends again what is lost.
func (t *term) Desire(host protocol.HostName, desired *wire.Desired) {
	_ = send(t.node, wire.TopicDesired, host, desired)
}

// Contained implements loop.Effects. It may be called on any goroutine.
func (t *term) Contained(fault *state.Panic) {
	t.node.config.Log.Error("contained a fault in Hepor; please report it",
		"job", fault.Job, "host", fault.Host, "cause", fault.Cause, "stack", fault.Stack)
}

// Meter implements power.Leader. An agent that misses a reading estimates.
func (t *term) Meter(host protocol.HostName, reading wire.MeterReading) {
	_ = send(t.node, wire.TopicMeter, host, reading)
}

// Relay implements power.Leader.
func (t *term) Relay(via protocol.HostName, request wire.WakeRelay) error {
	return send(t.node, wire.TopicRelay, via, request)
}
