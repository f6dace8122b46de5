package agent

import (
	"cmp"
	"fmt"
	"slices"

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
	"github.com/heporcloud/hepor/protocol/wire"
)

// monitors are the hidden commands of hepor-agent that a shim can run in place of a job's command. Each returns its
// exit code.
var monitors = map[string]func() int{
	"container-monitor": container.RunMonitor,
	"restart-monitor":   checkpoint.RunProcess,
	"step-monitor":      steps.Run,
	"vm-monitor":        vm.Monitor,
}

// platformSet holds every platform of this build, whether or not the host has what it needs. It never changes, so any
// goroutine may use it.
type platformSet struct {
	byName map[protocol.Platform]platform.Platform
	// shims is the process platform, which lists and removes the attempts of all platforms.
	shims *process.Platform
}

// openPlatforms registers the platforms. To add one, add an entry to byName, and its monitor to monitors.
func openPlatforms(config Config, state *statedir.Dir, hasDevices bool) (*platformSet, error) {
	shims, err := process.Open(state, process.Options{
		Devices:    hasDevices,
		ScratchDir: config.ScratchDir, CgroupParent: config.CgroupParent, NoCgroups: config.NoCgroups,
		Grace: config.StopGrace.Std(), ShimArgs: slices.Concat(config.Reexec, []string{shimCommand}),
		RestartMonitor: checkpoint.ProcessMonitor(config.monitorArgs("restart-monitor"), config.CheckpointLimit),
		StepMonitor:    steps.Monitor(config.monitorArgs("step-monitor")),
	})
	if err != nil {
		return nil, err
	}
	vms := vm.New(shims, vm.Options{
		MonitorArgs: config.monitorArgs("vm-monitor"), LoopbackPorts: config.GuestLoopbackPorts,
		MoveTimeout: config.MoveTimeout.Std(),
	})
	engine := docker.Engine{Socket: config.DockerSocket}
	store := images.Store{Engine: engine, Dir: state.Path("public-images"), Private: config.PrivateImages, Log: config.Log}
	return &platformSet{shims: shims, byName: map[protocol.Platform]platform.Platform{
		protocol.Process: shims,
		protocol.Container: container.New(shims, container.Options{
			Engine: engine, StateDir: config.StateDir, Allowed: config.ContainerMounts,
			Images: store, CheckpointLimit: config.CheckpointLimit,
			MonitorArgs: config.monitorArgs("container-monitor"), Log: config.Log,
		}),
		protocol.VM:          vms,
		protocol.VMContainer: vmcontainer.New(vms, store, config.GuestDir, state.Path("disks")),
	}}, nil
}

// runsUnderDaemon reports whether a platform's tasks descend from another program than their shim. That program then
// also keeps them from the devices that they were not given.
func runsUnderDaemon(name protocol.Platform) bool { return name == protocol.Container }

// monitorArgs returns the shim.Monitor.Args that run one of the monitors.
func (c Config) monitorArgs(command string) []string {
	return slices.Concat([]string{"hepor-agent"}, c.Reexec, []string{command})
}

func (p *platformSet) find(name protocol.Platform) (platform.Platform, error) {
	if found := p.byName[cmp.Or(name, protocol.Process)]; found != nil {
		return found, nil
	}
	return nil, fmt.Errorf("this agent has no platform %q; upgrade hepor-agent", name)
}

// attach finds an attempt that an earlier run of the agent started.
func (p *platformSet) attach(assignment wire.Assignment) (platform.Attempt, error) {
	found, err := p.find(assignment.Platform)
	if err != nil {
		return nil, err
	}
	return found.Attach(assignment.ID)
}

// availablePlatforms is what a host can run.
type availablePlatforms struct {
	platforms  protocol.PlatformSet
	hypervisor string
}

func (a availablePlatforms) addTo(facts protocol.HostFacts) protocol.HostFacts {
	facts.Platforms, facts.Hypervisor = a.platforms, a.hypervisor
	return facts
}

// detect returns the platforms that the configuration allows and the host supports.
func (p *platformSet) detect(config Config) (found availablePlatforms) {
	for name, one := range p.byName {
		if config.Platforms != nil && !slices.Contains(config.Platforms, name) {
			continue
		}
		if hypervisor, err := one.Detect(); err != nil {
			config.Log.Debug("the host lacks a platform", "platform", name, "reason", err)
		} else {
			found = availablePlatforms{found.platforms.With(name), max(found.hypervisor, hypervisor)}
		}
	}
	return found
}
