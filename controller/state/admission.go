package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heporcloud/hepor/protocol"
)

// Admits says why a job would be refused whatever else runs, or returns nil.
func (s *State) Admits(owner protocol.UserName, spec *protocol.JobSpec) *protocol.Error {
	if err := spec.Validate(); err != nil {
		return invalid(err)
	}
	return cmp.Or(s.withinLimits(owner, spec), s.couldFit(spec))
}

// withinLimits refuses a job that its partitions or its owner's quota would never let start.
func (s *State) withinLimits(owner protocol.UserName, spec *protocol.JobSpec) *protocol.Error {
	need := 1
	if spec.Gang {
		need = spec.Tasks
	}
	if len(s.Settings.Quotas) > 0 && !spec.Maintenance && allowance(s.Quota(owner), Holding{}, spec.Each()) < need {
		return protocol.Invalid.Errorf(`the job needs %v at once, which is over the quota of %s; "hepor shares" shows it`,
			spec.Each().Times(need), owner)
	}
	return s.withinPartitions(spec)
}

// couldFit refuses a job that would wait for ever even on an empty cluster.
func (s *State) couldFit(spec *protocol.JobSpec) *protocol.Error {
	for _, name := range spec.Hosts {
		if s.Host(name) == nil {
			return protocol.Invalid.Errorf(`hosts: there is no host %q; "hepor hosts" lists them`, name)
		}
	}
	need, slots := 1, 0
	if spec.Gang {
		need = spec.Tasks
	}
	var maxCores, maxMemory *Host
	for _, host := range s.Hosts {
		if !host.Suits(spec) {
			continue
		}
		fit := host.Facts.Capacity.Holds(spec.Footprint())
		if spec.OnePerHost() {
			fit = min(fit, 1)
		}
		slots += fit
		if slots >= need {
			return nil
		}
		if maxCores == nil || host.Facts.Capacity.CPU > maxCores.Facts.Capacity.CPU {
			maxCores = host
		}
		if maxMemory == nil || host.Facts.Capacity.Memory > maxMemory.Facts.Capacity.Memory {
			maxMemory = host
		}
	}
	arch := joinOr(spec.Arch)
	var cause string
	switch {
	case s.unmet(spec) != "":
		cause = s.unmet(spec)
	case maxCores == nil && !slices.Contains(spec.Platforms, protocol.Process):
		cause = fmt.Sprintf("no %v host that it may use offers the platform %v", arch, joinOr(spec.Platforms))
	case maxCores == nil && len(spec.Hosts) > 0:
		cause = fmt.Sprintf("no host named %v has the architecture %v", joinOr(spec.Hosts), arch)
	case maxCores == nil:
		cause = fmt.Sprintf("no host with the architecture %v has joined the cluster", arch)
	case slots > 0:
		cause = fmt.Sprintf("the gang has %d tasks of %v, and all hosts together hold %d", need, spec.Footprint(), slots)
	case spec.Cores > maxCores.Facts.Capacity.CPU:
		cause = fmt.Sprintf("it asks for %v cores, and the most on one %v host is %v, on %s",
			spec.Cores, arch, maxCores.Facts.Capacity.CPU, maxCores.Name)
	case spec.Memory > maxMemory.Facts.Capacity.Memory:
		cause = fmt.Sprintf("it asks for %v of memory, and the most on one %v host is %v, on %s",
			spec.Memory, arch, maxMemory.Facts.Capacity.Memory, maxMemory.Name)
	case spec.Footprint().Memory > maxMemory.Facts.Capacity.Memory:
		cause = fmt.Sprintf("with its VM's own memory it needs %v, and the most on one %v host is %v, on %s",
			spec.Footprint().Memory, arch, maxMemory.Facts.Capacity.Memory, maxMemory.Name)
	default:
		cause = fmt.Sprintf("no one host has both %v", spec.Footprint())
	}
	if len(spec.Partition) > 0 {
		cause += " (its partition is " + joinOr(spec.Partition) + ")"
	}
	return protocol.Invalid.Errorf("no host could ever fit the job: %s", cause)
}

// unmet names a demand of a job, other than on cores and memory, that no host meets, or returns "".
func (s *State) unmet(spec *protocol.JobSpec) string {
	none := func(meets func(*Host) bool) bool { return len(s.Hosts) > 0 && !slices.ContainsFunc(s.Hosts, meets) }
	switch {
	case none(func(h *Host) bool { return spec.Constraint.Admits(h.Config.Labels) }):
		return fmt.Sprintf("no host has the labels %s", spec.Constraint)
	case none(func(h *Host) bool { return h.inPartition(spec) }):
		return "no host is in the partition " + strings.Join(spec.Partition, " or ")
	case none(func(h *Host) bool { return h.Facts.Capacity.GPUs >= spec.GPUs }):
		return fmt.Sprintf("it asks for %s, and no host has as many", english.Plural(int(spec.GPUs), "GPU", ""))
	case none(func(h *Host) bool { return h.Facts.Capacity.FPGAs >= spec.FPGAs }):
		return fmt.Sprintf("it asks for %s, and no host has as many", english.Plural(int(spec.FPGAs), "FPGA", ""))
	case none(func(h *Host) bool { return h.hasGPUType(spec) }):
		return fmt.Sprintf("no host has GPUs of the type %s", spec.GPUType)
	case none(func(h *Host) bool { return h.meets(spec) }):
		return "no one host has its labels, partition and type of GPU together"
	case none(func(h *Host) bool { return h.meets(spec) && h.Facts.Capacity.GPUs >= spec.GPUs }):
		return "the hosts with enough GPUs lack its labels or are in another partition"
	}
	return ""
}

func joinOr[T ~string](choices []T) string {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return strings.Join(words, " or ")
}
