package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heporcloud/hepor/internal/saturate"
	"github.com/heporcloud/hepor/protocol"
)

func divideUp(total, each int) int { return (total + each - 1) / each }

// resolve returns the number of ranks, and the minimum and maximum number of hosts for them.
func (r *Request) resolve() (ranks, minHosts, maxHosts int, err error) {
	minHosts, ranks = max(r.Hosts, len(r.Named), 1), r.Ranks
	if r.Hosts > 0 && len(r.Named) > r.MaxHosts { // The list is then one to choose from.
		minHosts = r.Hosts
	}
	if gpus := max(r.TotalGPUs, r.HostGPUs*minHosts); ranks == 0 && r.gpuRanks > 0 {
		ranks = gpus * r.gpuRanks
	} else if ranks == 0 && r.RankGPUs > 0 {
		ranks = r.TotalGPUs / r.RankGPUs
	}
	if ranks == 0 {
		return minHosts * max(r.HostRanks, 1), minHosts, minHosts, nil
	}
	minHosts, maxHosts = min(minHosts, ranks), min(cmp.Or(r.MaxHosts, ranks), ranks)
	if r.HostRanks > 0 {
		minHosts = max(minHosts, divideUp(ranks, r.HostRanks))
		if minHosts > maxHosts {
			return 0, 0, 0, fmt.Errorf("%d tasks do not fit on %d nodes at %d for each", ranks, maxHosts, r.HostRanks)
		}
		maxHosts = minHosts
	}
	return ranks, minHosts, maxHosts, nil
}

// Job returns the job that was asked for, without its script or command.
func (r *Request) Job() (protocol.JobFile, *protocol.SlurmJob, error) {
	file, job := r.File, r.Slurm
	ranks, minHosts, maxHosts, err := r.resolve()
	if err != nil {
		return file, nil, err
	}
	if !file.Array.IsZero() {
		maxHosts = 1
		if minHosts > 1 {
			return file, nil, errors.New("a task of an array runs on one host; submit one job for each index instead")
		}
	}
	job.Ranks, job.RankCores, job.MaxHosts = ranks, max(r.RankCores, 1), maxHosts
	job.RankGPUs, job.TotalGPUs = protocol.Devices(r.RankGPUs), protocol.Devices(r.TotalGPUs)
	spec := protocol.JobSpec{Slurm: &job, Memory: r.memory}
	spec.GPUs = protocol.Devices(r.HostGPUs)
	spec.DivideAmong(minHosts)

	cores := int(spec.Cores / protocol.Core)
	if r.Overcommit {
		cores = job.RankCores
	}
	cores = max(cores, r.minimum, r.gpuCores*int(spec.GPUs))
	if protocol.CPU(cores)*protocol.Core != spec.Cores || r.gpuMemory > 0 {
		job.MaxHosts = 0 // These sizes would not survive another division.
		spec.Memory = max(r.memory, saturate.Mul(job.CoreMemory, int64(cores)), saturate.Mul(r.gpuMemory, int64(spec.GPUs)))
	}
	file.Cores, file.Memory, file.GPUs = new(protocol.CPU(cores)*protocol.Core), spec.Memory, spec.GPUs
	if minHosts > 1 {
		file.Tasks, file.Gang, file.Spread = &minHosts, true, true
	}
	excluded := slices.Sorted(slices.Values(r.Excluded))
	for _, name := range r.Named {
		if _, found := slices.BinarySearch(excluded, name); !found {
			file.Hosts = append(file.Hosts, protocol.HostName(name))
		}
	}
	for _, name := range r.Excluded {
		job.Exclude = append(job.Exclude, protocol.HostName(name))
	}
	if len(file.Hosts) == 0 && len(r.Named) > 0 {
		return file, nil, errors.New("--exclude leaves no host of --nodelist")
	}
	return file, &job, nil
}
