package presence

import (
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// workloadOfCgroups returns the outermost workload that a process's cgroups name. Both texts are as in
// /proc/PID/cgroup, of version 1 or 2. A cgroup that the agent is in as well names none.
func workloadOfCgroups(cgroups, own string) workload {
	if cgroups == own {
		return workload{}
	}
	for line := range strings.Lines(cgroups) {
		_, path, _ := strings.Cut(strings.TrimSpace(line), ":/")
		for end := 0; end < len(path); end++ {
			name, _, _ := strings.Cut(path[end:], "/")
			w := workloadOfCgroup(path[:end], name)
			end += len(name)
			if w.Kind != "" && !strings.Contains(own, "/"+path[:end]+"/") && !strings.Contains(own, "/"+path[:end]+"\n") {
				return w
			}
		}
	}
	return workload{}
}

// workloadOfCgroup knows the names that both the cgroupfs and the systemd drivers give. above is the parent's path,
// with a slash at its end.
func workloadOfCgroup(above, name string) workload {
	unit := strings.TrimSuffix(strings.TrimSuffix(name, ".scope"), ".slice")
	last := unit[strings.LastIndexByte(unit, '-')+1:]
	container := func(name string) workload {
		return workload{Kind: protocol.WorkloadContainer, Name: strings.ReplaceAll(name, `\x2d`, "-")}
	}
	switch {
	case strings.Contains(above, "kubepods") && strings.HasPrefix(name, "pod"):
		return workload{Kind: protocol.WorkloadPod, Name: name[len("pod"):]}
	case strings.Contains(name, "kubepods") && strings.HasPrefix(last, "pod"):
		return workload{Kind: protocol.WorkloadPod, Name: strings.ReplaceAll(last[len("pod"):], "_", "-")}
	case strings.Contains(above, "slurm") && strings.HasPrefix(name, "job_"):
		return workload{Kind: protocol.WorkloadSlurm, Name: name[len("job_"):]}
	case isPBSParent(above) && digitsAfter(name, "") != "":
		return workload{Kind: protocol.WorkloadPBS, Name: digitsAfter(name, "")}
	case isContainerID(last) && !strings.Contains(unit, "conmon"):
		return container(last)
	case strings.HasPrefix(name, "lxc.payload."):
		return container(name[len("lxc.payload."):])
	case above == "lxc/" || above == "lxc.payload/":
		return container(name)
	case strings.HasPrefix(name, "systemd-nspawn@"):
		return container(strings.TrimSuffix(name[len("systemd-nspawn@"):], ".service"))
	case above == "machine.slice/" && strings.HasPrefix(name, "machine-") && !strings.HasPrefix(name, `machine-qemu\x2d`):
		return container(unit[len("machine-"):]) // QEMU's own arguments name its guest better.
	}
	return workload{}
}

func isPBSParent(path string) bool {
	return strings.HasPrefix(path, "pbs_jobs.service/") && strings.Count(path, "/") == 2 || path == "torque/"
}

// isContainerID reports whether a text has the form of the IDs of Docker, containerd, Podman and CRI-O.
func isContainerID(text string) bool {
	return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == ""
}
