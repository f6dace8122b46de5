package state

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

func (s *State) partition(name string) *protocol.Partition {
	all := s.Settings.Partitions
	if at := slices.IndexFunc(all, func(p protocol.Partition) bool { return p.Name == name }); at >= 0 {
		return &all[at]
	}
	return nil
}

// Partitioned returns a job with the defaults of its first partition, less the partitions whose limits it exceeds. A
// cluster without partitions takes any name for all its hosts, so that scripts from elsewhere run unchanged.
func (s *State) Partitioned(spec protocol.JobSpec) protocol.JobSpec {
	if len(s.Settings.Partitions) == 0 {
		spec.Partition = nil
	}
	for _, p := range s.Settings.Partitions {
		if p.Default && len(spec.Partition) == 0 && !spec.Maintenance {
			spec.Partition = []string{p.Name}
		}
	}
	if len(spec.Partition) == 0 || s.partition(spec.Partition[0]) == nil {
		return spec
	}
	first := s.partition(spec.Partition[0])
	if spec.Service == nil {
		spec.TimeLimit = cmp.Or(spec.TimeLimit, first.DefaultTime, first.MaxTime)
	}
	spec.Memory = cmp.Or(spec.Memory, first.DefaultMemory, first.MaxMemory)
	within := slices.DeleteFunc(slices.Clone(spec.Partition), func(name string) bool {
		return s.partition(name) != nil && exceeds(&spec, s.partition(name)) != ""
	})
	if len(within) > 0 {
		spec.Partition = within
	}
	return spec
}

func exceeds(spec *protocol.JobSpec, p *protocol.Partition) string {
	switch {
	case p.MaxTime > 0 && (spec.TimeLimit == 0 || spec.TimeLimit > p.MaxTime):
		return fmt.Sprintf("time_limit: the partition %s allows at most %v", p.Name, p.MaxTime)
	case p.MaxMemory > 0 && (spec.Memory == 0 || spec.Memory > p.MaxMemory):
		return fmt.Sprintf("memory: the partition %s allows at most %v for each task", p.Name, p.MaxMemory)
	}
	return ""
}

func (s *State) withinPartitions(spec *protocol.JobSpec) *protocol.Error {
	for _, name := range spec.Partition {
		p := s.partition(name)
		if p == nil && len(s.Settings.Partitions) == 0 { // They have been removed since the job was submitted.
			return nil
		} else if p == nil {
			names := make([]string, len(s.Settings.Partitions))
			for i, known := range s.Settings.Partitions {
				names[i] = known.Name
			}
			return protocol.Invalid.Errorf("partition: there is none named %q; choose from %v", name, names)
		}
		if cause := exceeds(spec, p); cause != "" {
			return protocol.Invalid.Errorf("%s", cause)
		}
	}
	return nil
}

// meets reports whether h has the job's labels, partition and type of GPU.
func (h *Host) meets(spec *protocol.JobSpec) bool {
	return spec.Constraint.Admits(h.Config.Labels) && h.inPartition(spec) && h.hasGPUType(spec)
}

func (h *Host) inPartition(spec *protocol.JobSpec) bool {
	return len(spec.Partition) == 0 ||
		slices.ContainsFunc(spec.Partition, func(name string) bool { return slices.Contains(h.Config.Groups, name) })
}

func (h *Host) hasGPUType(spec *protocol.JobSpec) bool {
	return spec.GPUType == "" || h.Facts.HasGPUType(spec.GPUType) ||
		protocol.Constraint(spec.GPUType).Admits(h.Config.Labels)
}
