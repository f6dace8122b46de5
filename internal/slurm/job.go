// Package slurm parses and formats Slurm's syntax: options, #SBATCH lines, times, lists of hosts, file names and
// variables. It starts nothing and asks no cluster. The agent links it, so it builds nothing at start.
package slurm

import "github.com/heporcloud/hepor/protocol"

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

// Host is a job's share of one host.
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
