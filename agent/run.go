package agent

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/core"
	"github.com/heporcloud/hepor/agent/internal/checkpoint"
	"github.com/heporcloud/hepor/agent/internal/container"
	"github.com/heporcloud/hepor/agent/internal/cpufreq"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/host"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/procfs"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/internal/steps"
	"github.com/heporcloud/hepor/agent/uplink"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

// Run is the agent of a host that has joined. It returns nil once ctx ends, and leaves the host's tasks running for the
// next agent to find. The running program must lead Config.Reexec into Main, for its tasks start through that.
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
	a := &agent{config: config, state: state, events: make(chan func(), 256), runners: map[protocol.AttemptID]*runner{}}
	if err := a.open(); err != nil {
		return err
	}
	return a.run(ctx)
}

// open reads the state folder and looks at the host. It starts nothing.
func (a *agent) open() (err error) {
	config := a.config
	id, err := statedir.Read[uplink.Identity](a.state, identityFile)
	if errors.Is(err, statedir.ErrDamaged) {
		return fmt.Errorf(`%w; remove that file, free the name with "hepor host remove", and join again`, err)
	} else if err != nil {
		return err
	}
	memory, err := a.recall()
	if err != nil {
		return err
	}
	if memory.Life == 0 {
		// A host that is reinstalled under its old name must outrank the reports of its earlier lives. Seconds would not do
		// for one that loses its memory just after a start.
		memory.Life = uint64(max(time.Now().UnixMilli(), 0))
	}
	if a.host, err = config.host(); err != nil {
		return err
	}
	if a.host.Boot() == "" {
		return errors.New("find the host's boot ID: proc is not mounted, or emulated: has no boot")
	}
	if config.Emulated == nil {
		if a.limiter, err = cpufreq.Open(filepath.Join(config.SystemRoot, "sys"), a.state); err != nil {
			return err
		}
	}
	a.devices.Inventory = config.inventory()
	shims, err := process.Open(a.state, process.Options{
		Devices:    a.devices.HasNodes(),
		ScratchDir: config.ScratchDir, CgroupParent: config.CgroupParent, NoCgroups: config.NoCgroups,
		Grace: config.StopGrace.Std(), ShimArgs: slices.Concat(config.Reexec, []string{shimCommand}),
		Restarter: checkpoint.ProcessMonitor(config.monitorArgs("restart-monitor"), config.CheckpointLimit),
		Stepper:   steps.Monitor(config.monitorArgs("step-monitor")),
	})
	if err != nil {
		return fmt.Errorf("prepare the state folder: %w", err)
	}
	a.drivers, a.limits, a.confines = newDrivers(config, a.state, shims), shims.Limits(), shims.Confines()
	a.offer, a.arch = a.drivers.detect(config), a.host.Facts(netip.Addr{}).Arch
	// The agent presents the hardware that it finds, so that the controllers can tell a cloned disk.
	id.Machine = a.host.Machine()
	a.bus = &bus{host: id.Host, log: config.Log, credentials: &credentials{
		state: a.state, log: config.Log, refusals: make(chan struct{}, 1), id: id,
	}}
	a.describe(netip.Addr{})
	a.core = core.New(core.Options{Machine: id.Machine, Facts: a.facts, Look: true},
		memory, a.host.Boot(), procfs.Uptime())
	config.Log.Info("starting", "host", id.Host, "version", a.facts.Version, "limits", a.facts.Limits,
		"platforms", a.facts.Platforms.List())
	return nil
}

func (a *agent) describe(local netip.Addr) {
	a.facts = a.host.Facts(local)
	a.devices.Describe(&a.facts)
	a.facts.Limits, a.facts.Version = a.limits, version.String()
	a.facts.Platforms, a.facts.Hypervisor = a.offer.platforms, a.offer.hypervisor
}

func (c Config) host() (host.Host, error) {
	if c.Emulated != nil {
		return c.Emulated.host(c.StateDir), nil
	}
	return host.NewReal(c.SystemRoot, c.StateDir, container.Lister(docker.Engine{Socket: c.DockerSocket}, c.StateDir))
}
