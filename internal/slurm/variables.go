package slurm

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// Variables returns the SLURM_ variables that depend on where a task runs. Request.Variables returns the others.
func Variables(job Job, here int, spec *protocol.JobSpec, restarts int) map[string]string {
	var names []string
	var cores, ranks []int
	total := max(spec.Slurm.Ranks, len(job.Hosts))
	for i, host := range job.Hosts {
		names, cores = append(names, host.Name), append(cores, host.Cores)
		ranks = append(ranks, (total+len(job.Hosts)-1-i)/len(job.Hosts))
	}
	list, count := CompressHosts(names), strconv.Itoa(len(names))
	env := map[string]string{
		"SLURM_JOB_ID": job.ID.String(), "SLURM_JOBID": job.ID.String(), "SLURM_JOB_NAME": job.Name,
		"SLURM_JOB_USER": job.User, "SLURM_CLUSTER_NAME": "hepor",
		"SLURM_JOB_NODELIST": list, "SLURM_NODELIST": list, "SLURM_JOB_NUM_NODES": count, "SLURM_NNODES": count,
		"SLURM_JOB_CPUS_PER_NODE": Repeats(cores), "SLURM_TASKS_PER_NODE": Repeats(ranks),
		"SLURM_CPUS_ON_NODE": strconv.Itoa(cores[here]), "SLURMD_NODENAME": names[here],
		"SLURM_NODEID": strconv.Itoa(here), "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_GTIDS": "0",
		"SLURM_PRIO_PROCESS": "0",
	}
	if len(spec.Partition) > 0 {
		env["SLURM_JOB_PARTITION"] = spec.Partition[0]
	}
	if spec.Memory > 0 && spec.Slurm.CoreMemory == 0 { // It may be the partition's default, or a flag's.
		env["SLURM_MEM_PER_NODE"] = strconv.Itoa(int(spec.Memory / protocol.MiB))
	}
	if restarts > 0 {
		env["SLURM_RESTART_COUNT"] = strconv.Itoa(restarts)
	}
	if job.GPUs > 0 {
		env["SLURM_GPUS_ON_NODE"] = strconv.Itoa(job.GPUs)
	}
	if array := spec.Array; !array.IsZero() {
		env["SLURM_ARRAY_JOB_ID"], env["SLURM_ARRAY_TASK_ID"] = job.ArrayID.String(), strconv.Itoa(job.Index)
		env["SLURM_ARRAY_TASK_MIN"] = strconv.Itoa(array.Index(0))
		env["SLURM_ARRAY_TASK_MAX"] = strconv.Itoa(array.Index(array.Len() - 1))
		env["SLURM_ARRAY_TASK_COUNT"], env["SLURM_ARRAY_TASK_STEP"] = strconv.Itoa(array.Len()), strconv.Itoa(stride(array))
	}
	return env
}

// stride is 1 for indexes that are not evenly spaced.
func stride(array protocol.Array) int {
	step := max(array.Index(min(1, array.Len()-1))-array.Index(0), 1)
	for task := 1; task < array.Len(); task++ {
		if array.Index(task)-array.Index(task-1) != step {
			return 1
		}
	}
	return step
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
