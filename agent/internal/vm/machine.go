package vm

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/heporcloud/hepor/agent/internal/guestinit"
	"github.com/heporcloud/hepor/protocol"
)

// machine is what the agent tells a monitor.
type machine struct {
	Hypervisor hypervisor     `json:"hypervisor"`
	Guest      protocol.Guest `json:"guest"`
	Memory     protocol.Bytes `json:"memory"`
	CPUs       int            `json:"cpus"`
	// Container is set for Hepor's own guest.
	Container     *guestinit.Job `json:"container,omitempty"`
	LoopbackPorts []uint16       `json:"loopback_ports,omitempty"`
	MoveTimeout   time.Duration  `json:"move_timeout_ns"`
}

// Names within QEMU.
const (
	diskName    = "disk"
	networkName = "net"
)

// The sockets over which QEMU passes on a guest's serial ports. QEMU has them as its descriptors from 3 on.
const (
	consolePort = iota
	controlPort
	stdoutPort
	stderrPort
	portCount
)

// QEMU's descriptors for the two ends of the filteredLink follow those of the ports.
const (
	guestLinkFD = 3 + portCount + iota
	networkLinkFD
)

const qcow2Magic = "QFI\xfb"

// option makes a value safe within one of QEMU's lists of options.
func option(value string) string { return strings.ReplaceAll(value, ",", ",,") }

// args returns QEMU's arguments, given those of the disk.
func (m *machine) args(disk []string) []string {
	// Under emulation QEMU 7.2 can miss writes during a migration, and so corrupt the guest, if the size of its memory is
	// a multiple of 256 KiB.
	size := (m.Memory+protocol.MiB-1)/protocol.MiB*protocol.MiB + 8*protocol.KiB
	accelerator, cpu := "tcg,tb-size=48", thisArch.emulatedCPU
	if m.Hypervisor.KVM {
		size, accelerator, cpu = size-8*protocol.KiB, "kvm", "host"
	}
	args := []string{
		"-S", "-nodefaults", "-no-user-config", "-display", "none",
		"-sandbox", "on,obsolete=deny,elevateprivileges=deny,spawn=deny",
		"-machine", thisArch.machine, "-accel", accelerator, "-cpu", cpu,
		"-smp", strconv.Itoa(m.CPUs), "-m", fmt.Sprintf("%dk", size/protocol.KiB),
		"-qmp", "unix:" + qmpSocket + ",server=on,wait=off",
		// The guest's card reaches the user-mode network only through the link, whose far end a hub joins to it.
		"-netdev", fmt.Sprintf("dgram,id=card,local.type=fd,local.str=%d", guestLinkFD),
		"-netdev", fmt.Sprintf("dgram,id=link,local.type=fd,local.str=%d", networkLinkFD),
		"-netdev", "user,id=" + networkName,
		"-netdev", "hubport,id=hub-link,hubid=0,netdev=link", "-netdev", "hubport,id=hub-net,hubid=0,netdev=" + networkName,
		"-device", "virtio-net-pci,romfile=,netdev=card",
		"-device", "virtio-rng-pci", "-device", "pvpanic-pci", "-serial", "chardev:port0",
	}
	for port := range portCount {
		args = append(args, "-chardev", fmt.Sprintf("socket,id=port%d,fd=%d", port, 3+port))
	}
	args = append(append(args, m.bootArgs()...), disk...)
	if m.Container == nil {
		return append(args, "-device", thisArch.serial+",chardev=port1",
			"-drive", "if=none,id=seed,driver=vvfat,floppy=on,readonly=on,label=CIDATA,fat-type=12,dir="+seedFolder,
			"-device", "virtio-blk-pci,drive=seed")
	}
	args = append(args, "-device", "virtio-serial-pci,max_ports=4")
	for port := controlPort; port < portCount; port++ {
		args = append(args, "-device", fmt.Sprintf("virtserialport,nr=%d,chardev=port%[1]d", port))
	}
	return args
}

func (m *machine) bootArgs() []string {
	guest := m.Guest
	switch {
	case guest.Kernel == "" && thisArch.firmware != "":
		return []string{"-bios", thisArch.firmware}
	case guest.Kernel == "":
		return []string{"-device", "VGA"} // Some boot loaders fail without a screen.
	}
	// A panic becomes a reboot, and that QEMU's end. Linux's check of its timer can panic if the host is busy.
	args := []string{"-no-reboot", "-kernel", guest.Kernel,
		"-append", fmt.Sprintf("console=%s panic=-1 no_timer_check %s", thisArch.console, guest.Append)}
	if guest.Initramfs != "" {
		args = append(args, "-initrd", guest.Initramfs)
	}
	return args
}

// checkFiles gives a plainer reason than QEMU would. It guards nothing: QEMU has no more rights than the monitor.
func (m *machine) checkFiles(withDisk bool) error {
	paths := []string{m.Guest.Kernel, m.Guest.Initramfs}
	if withDisk {
		paths = append(paths, m.Guest.Disk)
	}
	for _, path := range paths {
		if path == "" {
			continue
		}
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("boot from %s: it is not a file", path)
		}
		file, err := os.Open(path)
		if err != nil {
			return fmt.Errorf("%w (as user %d)", err, os.Geteuid())
		}
		_ = file.Close()
	}
	return nil
}

func driveArgs(options string) []string {
	return []string{
		"-drive", "if=none,id=" + diskName + ",discard=unmap,file.driver=file," + options,
		"-device", "virtio-blk-pci,drive=" + diskName,
	}
}

// overlayArgs puts the guest's disk, if it has one, under an overlay that QEMU makes and unlinks in its folder.
func (m *machine) overlayArgs() []string {
	if m.Guest.Disk == "" {
		return nil
	}
	format := "raw"
	if file, err := os.Open(m.Guest.Disk); err == nil {
		defer file.Close()
		if magic, _ := io.ReadAll(io.LimitReader(file, 4)); bytes.Equal(magic, []byte(qcow2Magic)) {
			format = "qcow2"
		}
	}
	return driveArgs("snapshot=on,format=" + format + ",file.filename=" + option(m.Guest.Disk))
}

// blankArgs makes an empty disk to receive a whole one.
func blankArgs(size protocol.Bytes) ([]string, error) {
	const name = "disk.raw"
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		return nil, err
	}
	return driveArgs("cache=unsafe,format=raw,file.filename=" + name), os.Truncate(name, int64(size))
}
