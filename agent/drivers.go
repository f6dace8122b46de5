package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/agent/internal/checkpoint"
	"github.com/heporcloud/hepor/agent/internal/container"
	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/images"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/statedir"
	"github.com/heporcloud/hepor/agent/internal/steps"
	"github.com/heporcloud/hepor/agent/internal/vm"
	"github.com/heporcloud/hepor/agent/internal/vmcontainer"
	"github.com/heporcloud/hepor/protocol"
)

// monitors are the hidden commands that shims run for the drivers. Each returns its exit code.
var monitors = map[string]func() int{
	"container-monitor": container.RunMonitor,
	"restart-monitor":   checkpoint.RunProcess,
	"step-monitor":      steps.Run,
	"vm-monitor":        vm.Monitor,
}

// drivers are the ways in which this agent can run a task, whether or not its host has what they need.
type drivers struct {
	platforms map[protocol.Platform]platform.Platform
	shims     *process.Platform
}

// newDrivers registers the platforms. Making one does no I/O.
func newDrivers(config Config, state *statedir.Dir, shims *process.Platform) drivers {
	vms := vm.New(shims, vm.Options{
		MonitorArgs: config.monitorArgs("vm-monitor"), LoopbackPorts: config.GuestLoopbackPorts,
		MoveTimeout: config.MoveTimeout.Std(),
	})
	engine := docker.Engine{Socket: config.DockerSocket}
	store := images.Store{Engine: engine, Dir: state.Path("public-images"), Private: config.PrivateImages, Log: config.Log}
	return drivers{shims: shims, platforms: map[protocol.Platform]platform.Platform{
		protocol.Process: shims,
		protocol.Container: container.New(shims, container.Options{
			Engine: engine, StateDir: config.StateDir, Allowed: config.ContainerMounts,
			Images: store, CheckpointLimit: config.CheckpointLimit,
			MonitorArgs: config.monitorArgs("container-monitor"), Log: config.Log,
		}),
		protocol.VM:          vms,
		protocol.VMContainer: vmcontainer.New(vms, store, config.GuestDir, state.Path("disks")),
	}}
}

// monitorArgs are the shim.Monitor.Args of one of the monitors.
func (c Config) monitorArgs(command string) []string {
	return slices.Concat([]string{"hepor-agent"}, c.Reexec, []string{command})
}

func (d drivers) find(name protocol.Platform) (platform.Platform, error) {
	if driver := d.platforms[cmp.Or(name, protocol.Process)]; driver != nil {
		return driver, nil
	}
	return nil, fmt.Errorf("this agent has no platform %q; upgrade hepor-agent", name)
}

func (d drivers) list() []protocol.AttemptID { return d.shims.List() }

func (d drivers) remove(id protocol.AttemptID) error { return d.shims.Remove(id) }

// offer is what a host can run.
type offer struct {
	platforms  protocol.PlatformSet
	hypervisor string
}

// detect looks for what the allowed platforms need.
func (d drivers) detect(config Config) (found offer) {
	for name, driver := range d.platforms {
		if config.Platforms != nil && !slices.Contains(config.Platforms, name) {
			continue
		}
		if hypervisor, err := driver.Detect(); err != nil {
			config.Log.Debug("the host lacks a platform", "platform", name, "reason", err)
		} else {
			found = offer{found.platforms.With(name), max(found.hypervisor, hypervisor)}
		}
	}
	return found
}

// keepDetecting notices what is installed, or comes up, after the agent. Docker often does so just after a boot.
func (a *agent) keepDetecting(ctx context.Context) {
	for rest := 2 * time.Second; ; rest = min(2*rest, time.Minute) {
		if pause(ctx, rest); ctx.Err() != nil {
			return
		}
		found := a.drivers.detect(a.config)
		a.post(ctx, func() {
			a.offer, a.facts.Platforms, a.facts.Hypervisor = found, found.platforms, found.hypervisor
			a.core.Describe(a.facts)
		})
	}
}
