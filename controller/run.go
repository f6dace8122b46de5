package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"github.com/heporcloud/hepor/bmc"
	"github.com/heporcloud/hepor/controller/internal/api"
	"github.com/heporcloud/hepor/controller/internal/history"
	"github.com/heporcloud/hepor/controller/internal/loop"
	"github.com/heporcloud/hepor/controller/internal/power"
	"github.com/heporcloud/hepor/controller/internal/raftstore"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
)

// node is a running controller. It opens the parts, connects them, runs their goroutines and closes them.
type node struct {
	config    *Config
	folder    *folder
	listeners *listeners
	self      state.Member
	access    accessCache

	core    controllerCore
	history *history.Store
	streams *raftstore.Streams
	bus     *busRunner
	admin   *adminTokens
	api     *api.Server

	// rebuilt is set if the last run ended because history was damaged.
	rebuilt bool
	// closers run in reverse order.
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
			backoff.Sleep(ctx, rebuildPause)
		case !isDiskFull(err):
			return err
		default:
			if err := waitForSpace(ctx, config, err); err != nil {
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
	n.folder, err = lockFolder(n.config)
	if err != nil {
		return nil, err
	}
	n.closers = append(n.closers, n.folder.close, n.removeReadyFile)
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

// identify gives the controller its key, its certificate and its addresses.
func (n *node) identify(ctx context.Context) (err error) {
	f := n.folder
	if err := n.removeReadyFile(); err != nil {
		return err
	}
	var key *seal.Key
	switch {
	case f.identity != nil && !f.bootstrapUnfinished():
		key, err = readKey(n.config, f.identity.Charter)
		if err == nil {
			err = f.checkOrRepairLog(ctx, key)
		}
	case n.config.Init:
		key, err = f.initialize(ctx)
	case len(n.config.Join) > 0:
		key, err = f.join(ctx)
	default:
		err = fmt.Errorf(`%s holds no cluster; create one with "hepor controller init", or enter one with `+
			`"hepor controller join ADDRESS"`, n.config.DataDir)
	}
	if err != nil {
		return err
	}
	n.core.switches, err = newSwitches(n.config, key)
	if err != nil {
		return err
	}
	n.core.credentials, err = openCredentials(f, key, n.access.removed)
	if err != nil {
		return err
	}
	n.listeners, err = listen(n.config, f.identity.Ports)
	if err != nil {
		return err
	}
	n.closers = append(n.closers, func() error { n.listeners.close(); return nil })
	n.self = n.listeners.member(f.identity.Name, n.core.identity.Key(), n.config.Machine)
	f.identity.Ports = n.listeners.ports
	return nil
}

func newSwitches(config *Config, key *seal.Key) (*power.Switches, error) {
	switches := &power.Switches{Key: key, Commands: map[string]bmc.Command{}, Log: config.Log}
	for name, commands := range config.PowerCommands {
		switches.Commands[name] = bmc.Command(commands)
	}
	if config.BMCCAFile != "" {
		var err error
		switches.CA, err = os.ReadFile(config.BMCCAFile)
		if err != nil {
			return nil, fmt.Errorf("read bmc_ca_file: %w", err)
		}
	}
	return switches, nil
}

// openStores opens history and output, and connects the parts. It starts no goroutine.
func (n *node) openStores() (err error) {
	n.history, err = history.Open(n.folder.path(historyFile))
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.history.Close)
	c := &n.core
	peers, err := newPeers(c.identity, c.key)
	if err != nil {
		return err
	}
	c.History = n.history
	c.replica = &replica{
		self: n.self, generation: n.folder.identity.Charter.Generation, electionTimeout: n.config.ElectionTimeout.Std(),
		access: &n.access,
	}
	c.membership = &membership{replica: c.replica, peers: peers, folder: n.folder, config: n.config}
	c.outputService, err = openOutput(n.folder, c.replica, c.outputPeers)
	if err != nil {
		return err
	}
	n.bus = &busRunner{
		config: n.config, replica: c.replica, identity: c.identity, listeners: n.listeners, report: c.sendNote,
	}
	n.admin = &adminTokens{config: n.config, replica: c.replica, credentials: c.credentials}
	n.api = api.New(api.Options{Core: c, Log: n.config.Log, DashboardURL: n.config.Dashboard.URL})
	return nil
}

// serve runs a started controller until outer ends or a part fails, and then closes it.
func (n *node) serve(outer context.Context) (err error) {
	defer func() { err = errors.Join(err, n.close()) }()
	// ctx outlasts outer for as long as a leader needs to hand over.
	ctx, fail := context.WithCancelCause(context.WithoutCancel(outer))
	defer fail(nil)
	if err := n.startRaft(ctx, fail); err != nil {
		return err
	}

	r := n.core.replica
	var running sync.WaitGroup
	for _, task := range n.tasks() {
		running.Go(func() {
			if err := task(ctx); err != nil && ctx.Err() == nil {
				fail(err)
			}
		})
	}
	running.Go(func() { n.api.Sample(ctx) })
	running.Go(func() { r.raft.ElectEarly(ctx) })
	running.Go(func() { r.raft.Compact(ctx, r.loop.Logged) })
	select {
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-outer.Done():
		r.stepDown(ctx)
	}
	fail(nil)
	running.Wait()
	logTerm, index := r.raft.LogEnd()
	n.config.Log.Info("stopped", "log_term", logTerm, "log_index", index)
	return err
}

// startRaft starts the event loop, and Raft with the loop as its state machine. Both call fail if they cannot go on,
// which must end ctx.
func (n *node) startRaft(ctx context.Context, fail context.CancelCauseFunc) (err error) {
	r := n.core.replica
	r.loop = loop.Start(n.history, n.observe, fail)
	n.closers = append(n.closers, func() error { r.loop.Close(); n.core.peers.close(); return nil })
	n.streams = raftstore.NewStreams(n.listeners.all[raftPort], n.self.Raft, n.core.identity.ForPeers())
	r.raft, err = raftstore.Start(n.folder.raftOptions(), r.loop, n.streams, n.folder.identity.Bootstrapping, fail)
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	n.closers = append(n.closers, r.raft.Close)
	if n.folder.identity.HasLog {
		return nil
	}
	return n.folder.update(func(id *identity) { id.HasLog = true })
}

// tasks returns the background work that can fail. An error from any of it stops the controller.
func (n *node) tasks() []func(context.Context) error {
	c := &n.core
	leader := &leaderLoop{
		config: n.config, folder: n.folder, replica: c.replica, switches: c.switches, bus: n.bus,
		outputs: c.outputService, history: n.history, logins: n.api.Logins(), key: c.key, upgrade: c.finishUpgrade,
	}
	stores := &retention{config: n.config, replica: c.replica, history: n.history, outputs: c.outputService}
	disk := &diskMonitor{replica: c.replica, files: c.files, log: n.config.Log, report: c.sendNote}
	return []func(context.Context) error{
		n.serveHTTPS, leader.run, n.bus.run, c.stayMember, n.signalReady, stores.maintainHistory, stores.repairOutput,
		disk.run, n.reportRebuild,
	}
}

// observe is the loop.Observer. It drops the connections of removed hosts and controllers, and wakes waiting requests.
func (n *node) observe(s *state.State, result *state.Result) {
	revoked := n.access.update(s, result)
	if revoked {
		n.streams.Recheck()
		n.bus.recheck()
	}
	n.core.changes.notify()
}
