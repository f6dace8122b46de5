package controller

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heporcloud/hepor/controller/internal/api"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol/wire"
)

// leaderLoop starts a term whenever Raft makes this controller the leader, feeds the engine's batches to Raft, and
// ends the term when leadership is lost.
type leaderLoop struct {
	config   *Config
	folder   *folder
	replica  *replica
	switches *power.Switches
	bus      *busRunner
	outputs  *outputService
	history  core.History
	logins   *api.Logins
	key      *seal.Key
	// upgrade runs during each term, and commits the latest format once all members read it.
	upgrade func(context.Context)

	// tasks are the goroutines of terms, some of which outlast theirs.
	tasks sync.WaitGroup
}

// run leads whenever Raft elects this controller, until ctx ends. All batches go to Raft from this goroutine, so none
// from an earlier engine can follow the barrier of the next.
func (l *leaderLoop) run(ctx context.Context) error {
	defer l.tasks.Wait()
	for ctx.Err() == nil {
		if l.replica.raft.State() == raft.Leader {
			if err := l.lead(ctx); ctx.Err() == nil {
				l.config.Log.Info("no longer leading", "cause", err)
			}
		}
		select {
		case <-ctx.Done():
		case <-l.replica.raft.LeaderCh():
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// lead runs one term, and returns why it ended. The barrier comes first, so that the engine is built from a state
// that holds every entry of earlier terms.
func (l *leaderLoop) lead(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r, log := l.replica, l.config.Log
	number := wire.Term(r.raft.CurrentTerm())
	if err := await(ctx, r.raft.Barrier(0)); err != nil {
		return err
	}
	if err := l.beginGeneration(ctx); err != nil {
		return err
	}
	t := &term{Leadership: r.loop.NewLeadership(number), raft: r.raft}
	t.Fleet = power.NewFleet(l.switches, powerLeader{t, l.bus})
	defer l.endTerm(t)
	out := &effects{
		Fleet: t.Fleet, notifier: newNotifier(l.config.NotifyCommand, log),
		webhook: newWebhook(l.config.Webhook, r, l.history, log), bus: l.bus, log: log,
	}
	if err := t.Start(ctx, out); err != nil {
		return err
	}
	l.outputs.replicas.Lead(true)
	r.term.Store(t)
	r.changes.notify()
	agents := &agentHandler{term: t, bus: l.bus, outputs: l.outputs, logins: l.logins, key: l.key}
	for _, task := range []func(context.Context){agents.listen, out.webhook.run, out.notifier.run, l.upgrade} {
		l.tasks.Go(func() { task(ctx) })
	}
	log.Info("leading", "term", number)
	return t.replicate(ctx)
}

// endTerm ends a term. It stops requests to BMCs first, and logs out of them in the background.
func (l *leaderLoop) endTerm(t *term) {
	t.Stop()
	l.replica.term.Store(nil)
	l.outputs.replicas.Lead(false)
	t.End()
	l.replica.changes.notify()
	l.tasks.Go(func() {
		if err := t.Close(); err != nil {
			l.config.Log.Warn("could not log out of every BMC", "error", err)
		}
	})
}

// beginGeneration commits the first batch of a new, restored or recovered cluster, which must come before any decision.
// Otherwise it does nothing.
func (l *leaderLoop) beginGeneration(ctx context.Context) error {
	charter := l.folder.identity.Charter
	var batch state.Batch
	err := l.replica.loop.Peek(ctx, func(s *state.State) {
		if s.Cluster.Generation == charter.Generation {
			return
		}
		var first state.Command = &state.Restore{Complete: l.folder.identity.Complete}
		if s.Cluster.Generation == "" {
			first = &state.SetSettings{Settings: *l.config.Settings}
		}
		now := time.Now()
		batch.At = state.At(s.Resume(now), now)
		batch.Entries = []state.Entry{
			{Command: &state.Upgrade{To: state.LatestFormat}}, // it has no other member yet
			{Command: first},
			{Command: &state.Bootstrap{Charter: charter, Founder: l.replica.self}},
		}
	})
	if err != nil || len(batch.Entries) == 0 {
		return err
	}
	data, err := batch.Encode()
	if err != nil {
		return err
	}
	return await(ctx, l.replica.raft.Apply(data, 0))
}
