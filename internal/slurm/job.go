// Package slurm knows Slurm's spellings: options, #SBATCH lines, times, lists of hosts, file names and variables. It
// starts nothing and asks no cluster. The agent links it, so it builds nothing at start.
package slurm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// NoPartition is shown for the partition of a job in a cluster without any, since scripts expect a name.
const NoPartition = "all"

// Job is one run of a job, or of a task of an array, as Slurm would describe it.
type Job struct {
	// ID differs between the tasks of an array. ArrayID is the first one's, or zero outside an array.
	ID      protocol.JobID `json:"id"`
	ArrayID protocol.JobID `json:"array_id,omitempty"`
	Index   int            `json:"index,omitempty"`
	Name    string         `json:"name"`
	User    string         `json:"user"`
	Hosts   []Host         `json:"hosts"`
	// GPUs are those on each host.
	GPUs int    `json:"gpus,omitempty"`
	Key  []byte `json:"key,omitempty"`
}

// Host is a job's share of one.
type Host struct {
	Name  string `json:"name"`
	Cores int    `json:"cores"`
	// Steps is empty on the host of the script.
	Steps string `json:"steps,omitempty"`
}

// NewJob describes the run of a task.
func NewJob(id protocol.JobID, task int, user string, spec *protocol.JobSpec, allocation *protocol.Allocation) Job {
	job := Job{ID: id, Name: spec.Name, User: user, GPUs: int(spec.GPUs), Key: allocation.Key}
	if !spec.Array.IsZero() {
		job.ID, job.ArrayID, job.Index = id+protocol.JobID(task), id, spec.Array.Index(task)
	}
	for _, host := range allocation.Hosts {
		cores := int((host.Cores + protocol.Core - 1) / protocol.Core)
		job.Hosts = append(job.Hosts, Host{Name: string(host.Name), Cores: cores, Steps: host.Steps})
	}
	return job
}

// Variables returns those that depend on where a task runs. Request.Variables has the others.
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

// Rank is one program of a step. Host counts among the job's hosts.
type Rank struct{ Step, Number, Host int }

// Script stands for the job's script where a Rank is wanted.
var Script = Rank{Step: -1}

// OutputPattern fills in the default.
func OutputPattern(spec *protocol.SlurmJob, array bool) string {
	if array {
		return cmp.Or(spec.Output, "slurm-%A_%a.out")
	}
	return cmp.Or(spec.Output, "slurm-%j.out")
}

// Files returns the names of the script's stdout and stderr.
func (j *Job) Files(spec *protocol.SlurmJob) (output, errors string) {
	pattern := OutputPattern(spec, j.ArrayID != 0)
	return j.FileName(pattern, Script), j.FileName(cmp.Or(spec.Error, pattern), Script)
}

// FileName fills in a pattern such as %x-%4j.out. One with a backslash is taken as it is, without that.
func (j *Job) FileName(pattern string, rank Rank) string {
	const widest = 10
	if strings.Contains(pattern, `\`) {
		return strings.NewReplacer(`\\`, `\`, `\`, "").Replace(pattern)
	} else if strings.EqualFold(pattern, "none") {
		return "/dev/null"
	}
	var name strings.Builder
	for {
		text, rest, found := strings.Cut(pattern, "%")
		name.WriteString(text)
		if !found {
			return name.String()
		}
		pattern = strings.TrimLeft(rest, "0123456789")
		digits := rest[:len(rest)-len(pattern)]
		width, _ := natural(digits)
		if value, known := j.symbol(pattern, min(width, widest), rank); known {
			name.WriteString(value)
			pattern = pattern[1:]
		} else {
			name.WriteString(cmp.Or(digits, "%"))
		}
	}
}

// symbol returns what the first letter of text stands for.
func (j *Job) symbol(text string, width int, rank Rank) (string, bool) {
	// noIndex is what Slurm writes for %a outside an array.
	const noIndex = 1<<32 - 2
	padded := func(number int) string { return fmt.Sprintf("%0*d", width, number) }
	switch letter := text[:min(len(text), 1)]; {
	case letter == "%":
		return letter, true
	case letter == "A":
		return padded(int(cmp.Or(j.ArrayID, j.ID))), true
	case letter == "a" && j.ArrayID == 0:
		return padded(noIndex), true
	case letter == "a":
		return padded(j.Index), true
	case letter == "J" && rank != Script:
		return padded(int(j.ID)) + "." + strconv.Itoa(rank.Step), true
	case letter == "j" || letter == "J":
		return padded(int(j.ID)), true
	case letter == "N":
		return j.Hosts[rank.Host].Name, true
	case letter == "n":
		return padded(rank.Host), true
	case letter == "s" && rank == Script:
		return "batch", true
	case letter == "s":
		return padded(rank.Step), true
	case letter == "t":
		return padded(rank.Number), true
	case letter == "u":
		return j.User, true
	case letter == "x":
		return j.Name, true
	}
	return "", false
}
