package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// isGangLeader reports whether a's end also ends its whole gang, as a Slurm job ends with its script.
func (a *Attempt) isGangLeader() bool {
	return a.Task == 0 && a.job.Spec.Gang && a.job.Spec.Slurm != nil
}

// Allocation returns where a live attempt runs with the rest of its gang, and the first attempt of that run.
func (s *State) Allocation(attempt *Attempt) (allocation protocol.Allocation, first protocol.AttemptID) {
	job, spec := attempt.job, &attempt.job.Spec
	members := []Task{{Attempt: attempt}}
	if spec.Gang && spec.Tasks > 1 {
		members = job.Tasks
	}
	for _, member := range members {
		if last := len(allocation.Hosts) - 1; last >= 0 && allocation.Hosts[last].Name == member.Attempt.Host {
			allocation.Hosts[last].Tasks++
			continue
		}
		share := protocol.AllocatedHost{Name: member.Attempt.Host, Tasks: 1, Cores: spec.Cores, Steps: member.Attempt.Steps}
		if host := s.Host(share.Name); host != nil && spec.Slurm != nil && spec.Exclusive && len(members) == spec.Tasks {
			share.Cores = max(share.Cores, host.Facts.Capacity.CPU)
		}
		allocation.Hosts = append(allocation.Hosts, share)
	}
	for _, earlier := range job.Earlier {
		if earlier.Task == attempt.Task && earlier.Arrival == nil {
			allocation.Restarts++
		}
	}
	return allocation, members[0].Attempt.ID
}

// NameTasks rewrites dependencies that name a task of a live array by its own $SLURM_JOB_ID, so that they name the
// array and an index.
func (s *State) NameTasks(after protocol.Dependencies) {
	for i, on := range after.List {
		if on.Kind == protocol.Singleton || on.Index != nil || s.Jobs[on.Job] != nil {
			continue
		}
		for _, job := range s.Jobs { // At most one matches.
			if on.Job > job.ID && on.Job < job.ID+protocol.JobID(job.Spec.Array.Len()) {
				after.List[i].Job, after.List[i].Index = job.ID, new(job.Spec.Array.Index(int(on.Job-job.ID)))
			}
		}
	}
}

// Divide spreads a Slurm job that leaves the number of its hosts open over the fewest that can hold it. One that no
// number of them can hold stays as it is.
func (s *State) Divide(spec *protocol.JobSpec) {
	if spec.Slurm == nil || spec.Slurm.MaxHosts <= spec.Tasks {
		return
	}
	var sizes []protocol.Resources
	for _, host := range s.Hosts {
		if host.Suits(spec) {
			sizes = append(sizes, host.Facts.Capacity)
		}
	}
	var last protocol.Resources
	holding := 0
	for hosts := spec.Tasks; hosts <= min(spec.Slurm.MaxHosts, len(sizes)); hosts++ {
		trial := *spec
		trial.DivideAmong(hosts)
		if each := trial.Each(); each != last {
			last = each
			holding = len(slices.DeleteFunc(slices.Clone(sizes), func(r protocol.Resources) bool { return r.Holds(each) < 1 }))
		}
		if holding >= hosts {
			*spec = trial
			return
		}
	}
}
