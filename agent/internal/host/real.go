package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/agent/internal/presence"
	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/internal/machine"
	"github.com/heporcloud/hepor/protocol"
)

// Real is the machine that the agent runs on.
type Real struct {
	*presence.Surveyor
	root, sys string
	// disk is the folder whose free space is reported.
	disk  string
	facts protocol.HostFacts
}

// NewReal describes the machine whose identity, users and meters are in the proc, sys, run, dev and etc of root.
func NewReal(root, disk string, containers presence.ListContainers) (*Real, error) {
	memory, err := mem.VirtualMemory()
	if err != nil {
		return nil, fmt.Errorf("read the size of the host's memory: %w", err)
	}
	r := &Real{root: root, sys: filepath.Join(root, "sys"), disk: disk}
	var processor cpu.InfoStat
	if all, _ := cpu.Info(); len(all) > 0 {
		processor = all[0]
	}
	kHz, _ := sysfs.Number(r.sys, "devices/system/cpu/cpufreq/policy0/cpuinfo_max_freq")
	r.facts = protocol.HostFacts{
		Arch:  protocol.Arch(runtime.GOARCH),
		Model: cmp.Or(sysfs.Text(r.sys, "firmware/devicetree/base/model"), processor.ModelName, runtime.GOARCH),
		MHz:   cmp.Or(protocol.MHz(kHz/1000), protocol.MHz(processor.Mhz)),
		Capacity: protocol.Resources{
			CPU: protocol.CPU(runtime.NumCPU()) * protocol.Core, Memory: protocol.Bytes(memory.Total),
		},
	}
	names := map[uint32]string{}
	r.Surveyor = presence.New(root, r.facts.Capacity.CPU, func(uid uint32) string {
		if names[uid] == "" {
			owner, _ := account.ByID(context.Background(), uid)
			names[uid] = cmp.Or(owner.Name, "user "+strconv.Itoa(int(uid)))
		}
		return names[uid]
	}, containers)
	return r, nil
}

// Machine identifies the hardware.
func (r *Real) Machine() protocol.MachineID { return machine.ID(r.root) }

// Boot returns the kernel's boot ID and the number of suspensions, so that a resume counts as a new boot.
func (r *Real) Boot() protocol.BootID {
	boot := sysfs.Text(r.root, "proc/sys/kernel/random/boot_id")
	if resumes, _ := sysfs.Number(r.sys, "power/suspend_stats/success"); resumes > 0 {
		boot += "+" + strconv.FormatInt(resumes, 10)
	}
	return protocol.BootID(boot)
}

// Facts finds the interface that has the local address.
func (r *Real) Facts(local netip.Addr) protocol.HostFacts {
	facts := r.facts
	interfaces, _ := net.Interfaces()
	for _, card := range interfaces {
		addresses, _ := card.Addrs()
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && prefix.Addr() == local.WithZone("") {
				facts.MAC, facts.Subnet = card.HardwareAddr.String(), prefix.Masked()
			}
		}
	}
	return facts
}

// Busy counts all of the machine's work.
func (r *Real) Busy(tasks time.Duration) time.Duration {
	times, err := cpu.Times(false)
	if err != nil || len(times) == 0 {
		return tasks
	}
	t := times[0]
	return time.Duration((t.User + t.Nice + t.System + t.Irq + t.Softirq) * float64(time.Second))
}

// StartFailure is nil: a real host finds out by trying.
func (r *Real) StartFailure() error { return nil }
