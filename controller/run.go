package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/internal/api"
	"github.com/heporcloud/hepor/controller/internal/attached"
	"github.com/heporcloud/hepor/controller/internal/bus"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/output"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
)

// node is a running controller. It implements core.Core.
type node struct {
	core.History

	config    *Config
	folder    *folder
	listeners *listeners
	self      state.Member

	key       *seal.Key
	authority *pki.Authority
	identity  *pki.Controller
	board     *power.Switchboard

	past     *history.Store
	loop     *loop.Loop
	raft     *raftstore.Node
	streams  *raftstore.Streams
	files    *output.Store
	replicas *output.Replicas
	relay    *attached.Relay
	api      *api.Server
	peers    *peers

	roster  roster
	changes beacon
	bus     atomic.Pointer[bus.Bus]
	// attached is set while agents can reach the leader through this controller.
	attached atomic.Bool
	term     atomic.Pointer[term]
	// reconfiguring makes changes of membership take turns.
	reconfiguring sync.Mutex
	clones        clones
	// rebuilt is set if the last run ended at damage to history.
	rebuilt bool

	// fail stops the controller with a cause.
	fail    context.CancelCauseFunc
	tasks   sync.WaitGroup
	closers []func() error
}

// Run runs a controller until ctx ends, which is no error, or until it cannot go on. A full disk only pauses it.
// Damage to its history makes it start again, which rebuilds that from the snapshot and the log.
func Run(ctx context.Context, config Config) error {
	for rebuilt := false; ctx.Err() == nil; {
		err := runOnce(ctx, config, rebuilt)
		rebuilt = errors.Is(err, history.ErrDamaged)
		switch {
		case rebuilt:
			cmp.Or(config.Log, slog.Default()).Error("starting again", "cause", err)
			pause(ctx, rebuildPause)
		case !forWantOfRoom(err):
			return err
		default:
			if err := awaitRoom(ctx, config, err); err != nil {
				return err
			}
		}
	}
	return nil
}

func runOnce(ctx context.Context, config Config, rebuilt bool) error {
	n, err := start(ctx, config)
	if err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	} else if err != nil {
		return err
	}
	n.rebuilt = rebuilt
	return n.serve(ctx)
}

// start opens all that a controller needs. Nothing in a used data folder changes until it is known to be readable.
func start(ctx context.Context, given Config) (_ *node, err error) {
	config, err := given.complete()
	if err != nil {
		return nil, err
	}
	n := &node{config: &config}
	defer func() {
		if err != nil {
			err = errors.Join(err, n.close())
		}
	}()
	if n.folder, err = lockFolder(n.config); err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.folder.close, n.unready)
	if err := n.identify(ctx); err != nil {
		return nil, err
	}
	if err := n.folder.save(); err != nil {
		return nil, err
	}
	return n, n.openStores()
}

func (n *node) close() (err error) {
	for _, closer := range slices.Backward(n.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (n *node) unready() error {
	if err := os.Remove(n.folder.path(ReadyFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// identify gives the controller its key, its certificate and its addresses.
func (n *node) identify(ctx context.Context) (err error) {
	f := n.folder
	if err := n.unready(); err != nil {
		return err
	}
	switch {
	case f.identity != nil && !f.unfounded():
		if n.key, err = readKey(n.config, f.identity.Charter); err == nil {
			err = f.checkOrRepairLog(ctx, n.key)
		}
	case n.config.Init:
		n.key, err = f.initialize(ctx)
	case len(n.config.Join) > 0:
		n.key, err = f.join(ctx)
	default:
		err = fmt.Errorf(`%s holds no cluster; create one with "hepor controller init", or enter one with `+
			`"hepor controller join ADDRESS"`, n.config.DataDir)
	}
	if err != nil {
		return err
	}
	if n.board, err = newSwitchboard(n.config, n.key); err != nil {
		return err
	}
	if n.authority, err = pki.Open(f.identity.Charter, n.key); err != nil {
		return err
	}
	private, err := n.key.Open(seal.ControllerKey, f.identity.Key)
	if err != nil {
		return err
	}
	if n.identity, err = n.authority.Controller(f.identity.Name, private, n.roster.expelled); err != nil {
		return err
	}
	if n.listeners, err = listen(n.config, f.identity.Ports); err != nil {
		return err
	}
	n.closers = append(n.closers, func() error { n.listeners.close(); return nil })
	n.self = n.listeners.member(f.identity.Name, n.identity.Key(), n.config.Machine)
	f.identity.Ports = n.listeners.ports
	return nil
}

func newSwitchboard(config *Config, key *seal.Key) (*power.Switchboard, error) {
	board := &power.Switchboard{Key: key, Commands: map[string]bmc.Command{}, Log: config.Log}
	for name, commands := range config.PowerCommands {
		board.Commands[name] = bmc.Command(commands)
	}
	if config.BMCCAFile != "" {
		var err error
		if board.CA, err = os.ReadFile(config.BMCCAFile); err != nil {
			return nil, fmt.Errorf("read bmc_ca_file: %w", err)
		}
	}
	return board, nil
}

func (n *node) openStores() (err error) {
	if n.past, err = history.Open(n.folder.path(historyFile)); err != nil {
		return err
	}
	n.History, n.closers = n.past, append(n.closers, n.past.Close)
	if n.files, err = output.Open(n.folder.path(outputFolder), n.config.Retention.Output, n.mayBeLive); err != nil {
		return err
	}
	n.replicas = output.Replicate(n.files, n.outputPeers)
	n.relay = attached.New(n.changes.fire, time.Now)
	n.peers, err = newPeers(n.identity, n.key)
	return err
}

// serve runs a started controller, and closes it.
func (n *node) serve(outer context.Context) (err error) {
	defer func() { err = errors.Join(err, n.close()) }()
	// The controller outlasts outer for as long as it takes to hand over.
	ctx, fail := context.WithCancelCause(context.WithoutCancel(outer))
	n.fail = fail
	defer fail(nil)
	n.loop = loop.Start(n.past, n.observe, fail)
	n.closers = append(n.closers, func() error { n.loop.Close(); n.peers.close(); return nil })
	n.streams = raftstore.NewStreams(n.listeners.all[raftPort], n.self.Raft, n.identity.ForPeers())
	n.raft, err = raftstore.Start(n.folder.raftOptions(), n.loop, n.streams, n.folder.identity.Founding, fail)
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	n.closers = append(n.closers, n.raft.Close)
	if !n.folder.identity.Begun {
		if err := n.folder.amend(func(id *identity) { id.Begun = true }); err != nil {
			return err
		}
	}
	n.api = api.New(api.Options{Core: n, Log: n.config.Log, DashboardURL: n.config.Dashboard.URL})
	for _, task := range []func(context.Context) error{
		n.serveHTTPS, n.campaign, n.keepBus, n.keepMembership, n.signalReady, n.keepHistory, n.keepOutput,
		n.keepRoom, n.reportRebuild,
	} {
		n.tasks.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				fail(err)
			}
		})
	}
	n.tasks.Go(func() { n.api.Sample(ctx) })
	n.tasks.Go(func() { n.raft.Hasten(ctx) })
	n.tasks.Go(func() { n.raft.Compact(ctx, n.loop.Logged) })
	select {
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-outer.Done():
		n.stepDown(ctx)
	}
	fail(nil)
	n.tasks.Wait()
	term, index := n.raft.LogEnd()
	n.config.Log.Info("stopped", "log_term", term, "log_index", index)
	return err
}

// observe runs on the owner's goroutine after each change of state.
func (n *node) observe(s *state.State, result *state.Result) {
	if n.roster.update(s, result) {
		n.streams.Recheck()
		if b := n.bus.Load(); b != nil {
			b.Recheck()
		}
	}
	n.changes.fire()
}

// pause waits, and reports whether ctx is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
