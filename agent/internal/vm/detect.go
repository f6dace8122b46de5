package vm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heporcloud/hepor/agent/internal/shim"
)

// hypervisor is how a host runs QEMU.
type hypervisor struct {
	// Name holds all in which two hosts must agree for a VM to move between them.
	Name    string `json:"name"`
	Program string `json:"program"`
	KVM     bool   `json:"kvm,omitempty"`
	// Device, if set, is one that QEMU needs and that not every account may open.
	Device string `json:"device,omitempty"`
}

const kvmDevice = "/dev/kvm"

// archConfig is what differs between architectures.
type archConfig struct {
	program, machine, emulatedCPU, console string
	// firmware boots a disk. It is empty where QEMU has its own.
	firmware string
	// serial is the device of the port over which a guest tells its exit code, and serialPath the guest's name for it.
	serial, serialPath string
}

var thisArch = map[string]archConfig{
	"amd64": {
		program: "qemu-system-x86_64", machine: "q35,sata=off,smbus=off", emulatedCPU: "Nehalem", console: "ttyS0",
		serial: "isa-serial", serialPath: "/dev/ttyS1",
	},
	"arm64": {
		program: "qemu-system-aarch64", machine: "virt,gic-version=max", emulatedCPU: "cortex-a72", console: "ttyAMA0",
		firmware: "/usr/share/qemu-efi-aarch64/QEMU_EFI.fd", serial: "pci-serial", serialPath: "/dev/ttyS0",
	},
}[runtime.GOARCH]

// detector looks again only when QEMU's program has changed.
type detector struct {
	mu      sync.Mutex
	changed time.Time
	found   hypervisor
}

func (d *detector) detect() (hypervisor, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	program, err := exec.LookPath(thisArch.program)
	if err != nil {
		return hypervisor{}, err
	}
	info, err := os.Stat(program)
	if err != nil || info.ModTime().Equal(d.changed) {
		return d.found, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	text, err := exec.CommandContext(ctx, program, "--version").Output()
	if err != nil {
		return hypervisor{}, fmt.Errorf("run %s: %w", program, err)
	}
	found := hypervisor{Program: program}
	release, accelerator := regexp.MustCompile(`\d+\.\d+`).Find(text), "emulated"
	found.KVM, found.Device = usableKVM()
	if found.KVM {
		accelerator = "kvm-" + processorFeatures()
	}
	found.Name = fmt.Sprintf("qemu-%s/%s/%s", release, runtime.GOARCH, accelerator)
	d.found, d.changed = found, info.ModTime()
	return found, nil
}

// usableKVM makes an empty VM, since the device can exist where that fails.
func usableKVM() (usable bool, closedDevice string) {
	const createVM = 0xAE01
	device, err := unix.Open(kvmDevice, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, ""
	}
	defer unix.Close(device)
	empty, err := unix.IoctlRetInt(device, createVM)
	if err != nil {
		return false, ""
	}
	defer unix.Close(empty)
	var info unix.Stat_t
	if err := unix.Fstat(device, &info); err != nil || info.Mode&0o006 == 0o006 || os.Geteuid() != 0 {
		return err == nil, ""
	}
	// A device that is root's alone has been closed on purpose.
	if info.Gid == 0 || info.Mode&0o060 != 0o060 || !shim.CanGrant(kvmDevice) {
		return false, ""
	}
	return true, kvmDevice
}

// processorFeatures sums up what a guest under KVM sees of the processor.
func processorFeatures() string {
	text, _ := os.ReadFile("/proc/cpuinfo")
	sum := sha256.New()
	for _, key := range []string{"vendor_id", "cpu family", "model", "flags", "CPU implementer", "CPU part", "Features"} {
		sum.Write(regexp.MustCompile(`(?m)^` + key + `\s*:.*$`).Find(text))
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}
