package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/container"
	"github.com/heporcloud/hepor/agent/internal/cpufreq"
	"github.com/heporcloud/hepor/agent/internal/device"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/uplink"
)

// Run is the agent of a host that has joined. It returns nil once ctx ends, and leaves the host's tasks running for the
// next agent to adopt. Tasks start by executing the running program again, which must call Main when it is given
// Config.Reexec.
func Run(ctx context.Context, config Config) error {
	config, err := config.complete()
	if err != nil {
		return err
	}
	if !Joined(config.StateDir) {
		return fmt.Errorf(`%s holds no identity; run "hepor-agent join ADDRESS --token TOKEN" first`, config.StateDir)
	}
	state, err := statedir.Open(config.StateDir)
	if err != nil {
		return err
	}
	defer state.Close()
	a, err := newAgent(config, state)
	if err != nil {
		return err
	}
	return a.run(ctx)
}

// newAgent reads the state folder and examines the host. It starts nothing.
func newAgent(config Config, state *statedir.Dir) (*agent, error) {
	id, err := statedir.Read[uplink.Identity](state, identityFile)
	if errors.Is(err, statedir.ErrDamaged) {
		return nil, fmt.Errorf(`%w; remove that file, free the name with "hepor host remove", and join again`, err)
	} else if err != nil {
		return nil, err
	}
	a := &agent{config: config, loop: newEventLoop(), store: &memoryStore{state: state, log: config.Log}}
	memory, err := a.store.load()
	if err != nil {
		return nil, err
	}
	if memory.Life == 0 {
		// Reports of a host that was reinstalled under its old name must sort after those of the old installation. Seconds
		// would be too coarse for an agent that loses its memory just after it starts.
		memory.Life = uint64(max(time.Now().UnixMilli(), 0))
	}
	a.host, err = config.host()
	if err != nil {
		return nil, err
	}
	if a.host.Boot() == "" {
		return nil, errors.New("find the host's boot ID: proc is not mounted, or emulated: has no boot")
	}
	var limiter *cpufreq.Limiter
	if config.Emulated == nil {
		limiter, err = cpufreq.Open(filepath.Join(config.SystemRoot, "sys"), state)
		if err != nil {
			return nil, err
		}
	}
	inventory := config.inventory()
	a.platforms, err = openPlatforms(config, state, inventory.HasNodes())
	if err != nil {
		return nil, fmt.Errorf("prepare the state folder: %w", err)
	}
	a.facts = &factFinder{
		host: a.host, inventory: &inventory, limits: a.platforms.shims.Limits(), available: a.platforms.detect(config),
	}
	// The agent presents the hardware that it finds, so that the controllers can detect a cloned disk.
	id.Machine = a.host.Machine()
	a.bus = &bus{host: id.Host, log: config.Log, credentials: &credentials{
		state: state, log: config.Log, refusals: make(chan struct{}, 1), id: id,
	}}
	facts := a.facts.find(netip.Addr{})
	options := core.Options{Machine: id.Machine, Facts: facts, Recheck: true}
	a.core = core.New(options, memory, a.host.Boot(), procfs.Uptime())
	a.assemble(&inventory, limiter)
	config.Log.Info("starting", "host", id.Host, "version", facts.Version, "limits", facts.Limits,
		"platforms", facts.Platforms.List())
	return a, nil
}

// assemble creates the parts that need the core or the bus.
func (a *agent) assemble(inventory *device.Inventory, limiter *cpufreq.Limiter) {
	config, log, runners := &a.config, a.config.Log, runnerSet{}
	emulated := config.Emulated != nil
	jobs := &jobFetcher{bus: a.bus, arch: a.core.Facts().Arch, emulated: emulated}
	a.stdin = &stdinFetcher{bus: a.bus, log: log}
	a.login = &loginService{socket: config.LoginSocket, bus: a.bus, loop: a.loop, log: log}
	a.energy = &energyAccount{core: a.core, host: a.host, runners: runners, devices: deviceMeter{inventory: inventory}}
	if !emulated {
		a.energy.sys = filepath.Join(config.SystemRoot, "sys")
	}
	a.heartbeat = &heartbeat{
		core: a.core, host: a.host, bus: a.bus, loop: a.loop, runners: runners, energy: a.energy, limiter: limiter,
		capFailures: throttledLog{log: log, message: "cannot keep the watt cap"},
	}
	a.conditions = &conditionMonitor{
		core: a.core, host: a.host, loop: a.loop, runners: runners, store: a.store, stateDir: config.StateDir,
		readiness: newReadinessMonitor(a.loop, config.SystemRoot),
	}
	a.attempts = &supervisor{
		core: a.core, bus: a.bus, loop: a.loop, log: log, runners: runners, platforms: a.platforms, jobs: jobs,
		energy: a.energy, stdin: a.stdin,
		replicas: &replicaProber{core: a.core, loop: a.loop, jobs: jobs, hostName: a.bus.host},
		starter: &starter{
			host: a.host, bus: a.bus, platforms: a.platforms, jobs: jobs, inventory: inventory,
			ports: portAssigner{bus: a.bus, configured: config.PortAddress, emulated: emulated},
		},
	}
}

func (c Config) host() (host.Host, error) {
	if c.Emulated != nil {
		return c.Emulated.host(c.StateDir), nil
	}
	return host.NewReal(c.SystemRoot, c.StateDir, container.Lister(docker.Engine{Socket: c.DockerSocket}, c.StateDir))
}
