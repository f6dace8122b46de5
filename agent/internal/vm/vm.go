// Package vm is the platform that runs a task in a QEMU virtual machine, and migrates it live.
//
// The agent's part only describes the machine. All else is done by a monitor under the attempt's shim, with the rights
// of the job's account: nothing that a job names is ever opened with the agent's.
package vm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/process"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/protocol"
)

const nobody = 65534

// Options configure the platform.
type Options struct {
	// MonitorArgs make the running program call Monitor.
	MonitorArgs []string
	// LoopbackPorts are the only TCP ports of the host's loopback that a guest reaches, at most MaxLoopbackPorts.
	LoopbackPorts []uint16
	// MoveTimeout is how long a migration may take.
	MoveTimeout time.Duration
}

// Platform implements platform.Platform. Its attempts are the process platform's to find and remove.
type Platform struct {
	shims    *process.Platform
	options  Options
	detector detector
}

// New does no I/O.
func New(shims *process.Platform, options Options) *Platform {
	return &Platform{shims: shims, options: options}
}

// Detect looks for QEMU and KVM.
func (p *Platform) Detect() (string, error) {
	found, err := p.detector.detect()
	return found.Name, err
}

// Attach finds an attempt of an earlier run of the agent.
func (p *Platform) Attach(id protocol.AttemptID) (platform.Attempt, error) { return p.shims.Attach(id) }

// Start boots the job's own guest.
func (p *Platform) Start(_ context.Context, task platform.Task) (platform.Attempt, error) {
	guest := task.Spec.Guest
	if guest == nil || guest.Disk == "" && guest.Kernel == "" {
		return nil, platform.JobError{Cause: errors.New("the job's vm has neither a disk nor a kernel")}
	}
	return p.start(task, machine{Guest: *guest, Memory: GuestMemory(task.Spec)}, nil)
}

// ContainerHost is Hepor's own guest with the container that it is to run. Its files are opened with the agent's
// rights, and must themselves be readable by anyone.
type ContainerHost struct {
	Kernel, Initramfs, Disk string
	Memory                  protocol.Bytes
	// Job gets the task's variables added.
	Job guestinit.Job
}

// StartContainerHost boots Hepor's own guest.
func (p *Platform) StartContainerHost(task platform.Task, host ContainerHost) (platform.Attempt, error) {
	return p.start(task, machine{Memory: host.Memory, Container: &host.Job},
		[]string{host.Kernel, host.Initramfs, host.Disk})
}

// GuestMemory returns the memory that a job's task gets.
func GuestMemory(spec protocol.JobSpec) protocol.Bytes {
	return cmp.Or(spec.Memory, protocol.DefaultVMMemory)
}

func (p *Platform) start(task platform.Task, m machine, files []string) (_ platform.Attempt, err error) {
	if len(task.Spec.Mounts) > 0 {
		return nil, platform.JobError{Cause: errors.New("a VM cannot have mounts, for it could not migrate with them")}
	}
	m.Hypervisor, err = p.detector.detect()
	if err != nil {
		return nil, err
	}
	m.CPUs = int(math.Ceil(task.Spec.Cores.Cores()))
	m.LoopbackPorts, m.MoveTimeout = p.options.LoopbackPorts, p.options.MoveTimeout
	if len(task.Spec.Ports) > 0 && !task.PortAddress.Is4() {
		return nil, fmt.Errorf("forward a VM's ports at %v: QEMU needs an IPv4 address; set the agent's port_address",
			task.PortAddress)
	}
	if task.Account.UID == 0 {
		task.Account = account.Account{Name: "nobody", UID: nobody, GID: nobody}
	}
	input, err := json.Marshal(m)
	if err != nil {
		return nil, err
	}
	return p.shims.StartMonitor(task, &shim.Monitor{
		Args: p.options.MonitorArgs, Files: files, Device: m.Hypervisor.Device, Input: input,
		// The page tables and dirty bitmaps of a guest grow with its memory.
		Limits: protocol.Resources{CPU: task.Spec.Cores, Memory: protocol.VM.HostMemory(m.Memory)},
	})
}
