package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

func roundUp(total, each int) int { return (total + each - 1) / each }

// resolve returns the number of ranks, and the least and most hosts for them.
func (r *Request) resolve() (ranks, least, most int, err error) {
	least, ranks = max(r.Hosts, len(r.Named), 1), r.Ranks
	if r.Hosts > 0 && len(r.Named) > r.MostHosts { // The list is then one to choose from.
		least = r.Hosts
	}
	if gpus := max(r.TotalGPUs, r.HostGPUs*least); ranks == 0 && r.gpuRanks > 0 {
		ranks = gpus * r.gpuRanks
	} else if ranks == 0 && r.RankGPUs > 0 {
		ranks = r.TotalGPUs / r.RankGPUs
	}
	if ranks == 0 {
		return least * max(r.HostRanks, 1), least, least, nil
	}
	least, most = min(least, ranks), min(cmp.Or(r.MostHosts, ranks), ranks)
	if r.HostRanks > 0 {
		if least = max(least, roundUp(ranks, r.HostRanks)); least > most {
			return 0, 0, 0, fmt.Errorf("%d tasks do not fit on %d nodes at %d for each", ranks, most, r.HostRanks)
		}
		most = least
	}
	return ranks, least, most, nil
}

// Job returns the job that was asked for, without its script or command.
func (r *Request) Job() (protocol.JobFile, *protocol.SlurmJob, error) {
	file, job := r.File, r.Slurm
	ranks, least, most, err := r.resolve()
	if err != nil {
		return file, nil, err
	}
	if !file.Array.IsZero() {
		if most = 1; least > 1 {
			return file, nil, errors.New("a task of an array runs on one host; submit one job for each index instead")
		}
	}
	job.Ranks, job.RankCores, job.MostHosts = ranks, max(r.RankCores, 1), most
	job.RankGPUs, job.TotalGPUs = protocol.Devices(r.RankGPUs), protocol.Devices(r.TotalGPUs)
	spec := protocol.JobSpec{Slurm: &job, Memory: r.memory}
	spec.GPUs = protocol.Devices(r.HostGPUs)
	spec.DivideAmong(least)

	cores := int(spec.Cores / protocol.Core)
	if r.Overcommit {
		cores = job.RankCores
	}
	cores = max(cores, r.minimum, r.gpuCores*int(spec.GPUs))
	if protocol.CPU(cores)*protocol.Core != spec.Cores || r.gpuMemory > 0 {
		job.MostHosts = 0 // These sizes would not survive another division.
		spec.Memory = max(r.memory, job.CoreMemory*protocol.Bytes(cores), r.gpuMemory*protocol.Bytes(spec.GPUs))
	}
	file.Cores, file.Memory, file.GPUs = new(protocol.CPU(cores)*protocol.Core), spec.Memory, spec.GPUs
	if least > 1 {
		file.Tasks, file.Gang, file.Spread = &least, true, true
	}
	for _, name := range r.Named {
		if !slices.Contains(r.Excluded, name) {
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

// Variables returns the job's environment, given the submitter's. It leaves out what describes the job that the
// submitter may be running in.
func (r *Request) Variables(submitter map[string]string) map[string]string {
	env := Export(r.Given["export"], submitter)
	maps.DeleteFunc(env, func(name, _ string) bool { return describesJob(name) })
	if list := r.Given["export"]; list != "" {
		env["SLURM_EXPORT_ENV"] = list
	}
	set := func(number int, names ...string) {
		for _, name := range names {
			if number > 0 {
				env["SLURM_"+name] = strconv.Itoa(number)
			}
		}
	}
	if ranks, _, _, _ := r.resolve(); r.Ranks+r.HostRanks+r.gpuRanks > 0 || r.RankGPUs > 0 && r.TotalGPUs > 0 {
		set(ranks, "NTASKS", "NPROCS")
	}
	set(r.RankCores, "CPUS_PER_TASK")
	set(r.HostRanks, "NTASKS_PER_NODE")
	set(r.gpuCores, "CPUS_PER_GPU")
	set(r.gpuRanks, "NTASKS_PER_GPU")
	set(int(r.memory/protocol.MiB), "MEM_PER_NODE")
	set(int(r.Slurm.CoreMemory/protocol.MiB), "MEM_PER_CPU")
	set(int(r.gpuMemory/protocol.MiB), "MEM_PER_GPU")
	if len(r.File.Partition) > 0 { // A cluster without partitions drops them from the job.
		env["SLURM_JOB_PARTITION"] = r.File.Partition[0]
	}
	if r.Overcommit {
		set(1, "OVERCOMMIT")
	}
	for option, name := range map[string]string{
		"gpus": "GPUS", "gpus-per-node": "GPUS_PER_NODE", "gpus-per-task": "GPUS_PER_TASK", "account": "JOB_ACCOUNT",
		"qos": "JOB_QOS", "dependency": "JOB_DEPENDENCY", "distribution": "DISTRIBUTION",
	} {
		if value := r.Given[option]; value != "" {
			env["SLURM_"+name] = value
		}
	}
	return env
}

func describesJob(variable string) bool {
	name, isSlurms := strings.CutPrefix(variable, "SLURM_")
	for prefix := range strings.FieldsSeq(`ARRAY_ CPUS_ DISTRIBUTION GPUS GTIDS JOB LOCALID MEM_PER_ NNODES NODE NPROCS
		NTASKS OVERCOMMIT PROCID RESTART_COUNT STEP TASKS_PER_NODE`) {
		if isSlurms && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

func exportsAll(list string) bool {
	return list == "" || slices.Contains(strings.Split(strings.ToUpper(list), ","), "ALL")
}

// Export returns the variables that a value of --export passes on. Slurm's and Hepor's own always are.
func Export(list string, from map[string]string) map[string]string {
	env, all := map[string]string{}, exportsAll(list)
	for name, value := range from {
		if all || strings.HasPrefix(name, "SLURM_") || name == "HEPOR_CONFIG" {
			env[name] = value
		}
	}
	var quote rune
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '"' || r == '\'') {
			quote = r
		}
		return r == ',' && quote == 0
	}) {
		name, value, given := strings.Cut(entry, "=")
		if !given {
			value, given = from[name]
		}
		if given && name != "" {
			env[name] = value
		}
	}
	return env
}
