package presence

import (
	"maps"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/protocol"
)

// workload is a job, VM, container or pod. Its name is an ID until the survey's nameResolver has replaced that.
type workload = protocol.Workload

// recognisers each tell from one process, and its parent, whether it is the root of a workload.
var recognisers = []func(s *Surveyor, p, parent foreignProcess) workload{
	(*Surveyor).batchJob, (*Surveyor).virtualMachine, (*Surveyor).container,
}

// attribute returns the workload of each foreign process that belongs to one. That is the outermost: a VM in a pod is
// the pod's. Cgroups go first, since they also hold the processes whose parents have ended.
func (s *Surveyor) attribute(foreign []foreignProcess) map[int]workload {
	found := make(map[int]workload, len(foreign))
	var find func(p foreignProcess) workload
	find = func(p foreignProcess) workload {
		w, visited := found[p.PID]
		if visited {
			return w
		}
		found[p.PID] = w // A table that was read while IDs were reused can have a cycle.
		parent, hasParent := s.cache.byPID[p.Parent]
		w = p.cgroup
		if w.Kind == "" && hasParent {
			w = find(parent)
		}
		for i := 0; w.Kind == "" && i < len(recognisers); i++ {
			w = recognisers[i](s, p, parent)
		}
		// The container that the agent itself runs in is the host, as far as Hepor goes.
		if w.Kind == protocol.WorkloadContainer && isContainerID(w.Name) && strings.Contains(s.cache.ownCgroups, w.Name) {
			w = workload{}
		}
		found[p.PID] = w
		return w
	}
	for _, p := range foreign {
		find(p)
	}
	maps.DeleteFunc(found, func(_ int, w workload) bool { return w.Kind == "" })
	return found
}

// workloads is the classification of the jobs, VMs and containers on the host.
type workloads struct {
	blockers []protocol.Blocker
	// own and ignored hold the processes of Hepor's containers, and of the workloads that an administrator has listed.
	own, ignored map[int]bool
}

func (s *Surveyor) findWorkloads(foreign []foreignProcess, ignore protocol.WorkloadPatterns) workloads {
	byPID := s.attribute(foreign)
	members := map[workload][]foreignProcess{}
	for _, p := range foreign {
		if w, belongs := byPID[p.PID]; belongs {
			members[w] = append(members[w], p)
		}
	}
	for _, w := range s.spooledPBSJobs(foreign) {
		if _, hasProcesses := members[w]; !hasProcesses {
			members[w] = nil
		}
	}
	result := workloads{own: map[int]bool{}, ignored: map[int]bool{}}
	for w, identity := range s.nameResolver.identify(members, foreign) {
		w, processes := workload{Kind: w.Kind, Name: identity.Name}, members[w]
		ignored := ignore.Match(w)
		for _, p := range processes {
			result.own[p.PID], result.ignored[p.PID] = identity.Own, ignored
		}
		if !identity.Own && !ignored {
			result.blockers = append(result.blockers,
				protocol.Blocker{Cause: w.String(), Owner: s.ownerOfWorkload(w, processes), Workload: w})
		}
	}
	return result
}

// ownerOfWorkload prefers an account other than root, as which a scheduler's own processes run. The user IDs in a
// container need not be the host's.
func (s *Surveyor) ownerOfWorkload(w workload, processes []foreignProcess) string {
	if w.Kind == protocol.WorkloadContainer || w.Kind == protocol.WorkloadPod || len(processes) == 0 {
		return ""
	}
	at := slices.IndexFunc(processes, foreignProcess.ofPerson)
	if at < 0 {
		at = max(slices.IndexFunc(processes, func(p foreignProcess) bool { return p.uid != 0 }), 0)
	}
	return s.ownerOf(processes[at].uid)
}

// argument returns the word that follows one of the flags, or "".
func argument(words []string, flags ...string) string {
	at := slices.IndexFunc(words, func(word string) bool { return slices.Contains(flags, word) })
	if at < 0 || at+1 == len(words) {
		return ""
	}
	return words[at+1]
}

// digitsAfter returns the digits that follow the first marker in a text.
func digitsAfter(text, marker string) string {
	_, rest, _ := strings.Cut(text, marker)
	return rest[:len(rest)-len(strings.TrimLeft(rest, "0123456789"))]
}
