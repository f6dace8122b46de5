package presence

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// hypervisors are the programs, besides qemu-system-*, that run one VM each. Where a process's program cannot be read,
// its name stands in, which the kernel cuts at 15 bytes.
var hypervisors = []string{
	"qemu-kvm", "kvm", "firecracker", "cloud-hypervisor", "cloud-hyperviso", "crosvm", "lkvm", "VBoxHeadless",
	"VirtualBoxVM", "vmware-vmx",
}

func (s *Surveyor) virtualMachine(p, _ foreignProcess) workload {
	if !strings.HasPrefix(p.program, "qemu-system-") && !slices.ContainsFunc(hypervisors, p.is) {
		return workload{}
	}
	// QEMU takes "-name NAME,OPTIONS" or "-name guest=NAME,OPTIONS".
	name, _, _ := strings.Cut(argument(s.proc.Arguments(p.PID), "-name", "--name", "--comment", "--id"), ",")
	return workload{Kind: protocol.WorkloadVM, Name: cmp.Or(strings.TrimPrefix(name, "guest="), p.label())}
}

// container recognises those that have no cgroup of their own, or one whose name says nothing. A runtime's monitor is
// itself no work: it may outlive its container.
func (s *Surveyor) container(p, parent foreignProcess) workload {
	var name string
	switch {
	case strings.HasPrefix(parent.program, "containerd-shim") && !p.is("runc"):
		name = cmp.Or(argument(s.proc.Arguments(p.Parent), "-id"), p.label())
	case parent.is("conmon"):
		name = cmp.Or(argument(s.proc.Arguments(p.Parent), "-c", "--cid"), p.label())
	case p.is("starter") || p.is("starter-suid"):
		// Its title is "Apptainer runtime parent: IMAGE" or "Apptainer instance: USER [NAME]".
		title := s.proc.CommandLine(p.PID)
		if !strings.HasPrefix(title, "Apptainer ") && !strings.HasPrefix(title, "Singularity ") {
			return workload{}
		}
		name = p.label()
		if strings.Contains(title, ": ") {
			name = strings.Trim(title[strings.LastIndexByte(title, ' ')+1:], "[]")
		}
	default:
		return workload{}
	}
	return workload{Kind: protocol.WorkloadContainer, Name: name}
}
