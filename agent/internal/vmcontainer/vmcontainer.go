// Package vmcontainer is the platform that runs a job's container image inside a small VM. It turns images into disks,
// which it keeps in the state folder, and leaves the VM to package vm.
package vmcontainer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/docker"
	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/agent/internal/images"
	"github.com/heporcloud/hepor/agent/internal/platform"
	"github.com/heporcloud/hepor/agent/internal/shim"
	"github.com/heporcloud/hepor/agent/internal/vm"
	"github.com/heporcloud/hepor/protocol"
)

// Platform implements platform.Platform.
type Platform struct {
	*vm.Platform
	images            images.Store
	kernel, initramfs string
	disks             disks
}

// New does no I/O. guestDir is what guestinit.Build has filled, and diskDir a folder that no other account can enter.
func New(vms *vm.Platform, store images.Store, guestDir, diskDir string) *Platform {
	return &Platform{
		Platform: vms, images: store, disks: disks{dir: diskDir, lock: make(chan struct{}, 1)},
		kernel: filepath.Join(guestDir, guestinit.KernelFile), initramfs: filepath.Join(guestDir, guestinit.InitramfsFile),
	}
}

// Detect looks for the guest, Docker and what makes disks, and then for QEMU.
func (p *Platform) Detect() (string, error) {
	if _, err := os.Stat(p.initramfs); err != nil {
		return "", fmt.Errorf(`%w; run "hepor-agent build-guest"`, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_, noTar := exec.LookPath("tar")
	_, noMke2fs := exec.LookPath(mke2fs)
	if err := errors.Join(noTar, noMke2fs, p.images.Engine.Ping(ctx)); err != nil {
		return "", err
	}
	return p.Platform.Detect()
}

// Start needs no image for a task that it receives: the disk and the running container arrive with the VM.
func (p *Platform) Start(ctx context.Context, task platform.Task) (platform.Attempt, error) {
	memory := vm.GuestMemory(task.Spec)
	host := vm.ContainerHost{
		Kernel: p.kernel, Initramfs: p.initramfs, Disk: os.DevNull, Memory: protocol.VMContainer.GuestMemory(memory),
		Job: guestinit.Job{Memory: memory, Env: map[string]string{}},
	}
	if task.Receive != nil {
		return p.StartContainerHost(task, host)
	}
	// All accounts share the disks, so one is looked for only once its image has been allowed.
	image, err := p.images.Get(ctx, task.Spec.Image, task.Account)
	if err != nil {
		return nil, err
	}
	describe(&host.Job, task, image)
	if len(host.Job.Args) == 0 {
		return nil, platform.JobError{Cause: fmt.Errorf("neither the job nor its image %q has a command", task.Spec.Image)}
	}
	host.Disk, err = p.disks.of(ctx, p.images.Engine, image.ID)
	if err != nil {
		return nil, fmt.Errorf("make a disk of the job's image: %w", err)
	}
	return p.StartContainerHost(task, host)
}

func describe(job *guestinit.Job, task platform.Task, image docker.Image) {
	spec := task.Spec
	job.UID, job.GID, job.Hostname = task.Account.UID, task.Account.GID, task.GuestName()
	job.Workdir = cmp.Or(spec.Workdir, image.Config.WorkingDir, "/")
	job.Script, job.Args = spec.Script, image.Command(spec.Command)
	if spec.Script != "" {
		job.Args = slices.Concat(shim.Interpreter(spec.Script), []string{guestinit.ScriptPath}, spec.Command)
	}
	job.Env["PATH"] = platform.DefaultPath
	for _, variable := range image.Config.Env {
		name, value, _ := strings.Cut(variable, "=")
		job.Env[name] = value
	}
}
