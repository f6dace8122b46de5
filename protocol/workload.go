package protocol

import (
	"path"
	"slices"
	"strings"
)

// WorkloadKind is a sort of work that a program other than Hepor runs on a host.
type WorkloadKind string

// The kinds of workload.
const (
	WorkloadSlurm      WorkloadKind = "slurm"
	WorkloadPBS        WorkloadKind = "pbs"
	WorkloadGridEngine WorkloadKind = "gridengine"
	WorkloadHTCondor   WorkloadKind = "htcondor"
	WorkloadVM         WorkloadKind = "vm"
	WorkloadContainer  WorkloadKind = "container"
	WorkloadPod        WorkloadKind = "pod"
)

// workloadNouns say how people speak of each kind.
var workloadNouns = map[WorkloadKind]string{
	WorkloadSlurm: "Slurm job", WorkloadPBS: "PBS job", WorkloadGridEngine: "Grid Engine job",
	WorkloadHTCondor: "HTCondor job", WorkloadVM: "VM", WorkloadContainer: "container", WorkloadPod: "pod",
}

// Workload is a job, VM, container or pod that Hepor did not start.
type Workload struct {
	Kind WorkloadKind `json:"kind"`
	// Name is the one by which its own manager knows it, where that can be found out.
	Name string `json:"name"`
}

func (w Workload) String() string { return workloadNouns[w.Kind] + " " + w.Name }

// WorkloadPatterns select workloads. Each is KIND:NAME, with the wildcards of a shell in NAME.
type WorkloadPatterns []string

const (
	maxWorkloadPatterns      = 64
	maxWorkloadPatternLength = 200
)

// Validate reports the first pattern that is malformed.
func (patterns WorkloadPatterns) Validate() error {
	if len(patterns) > maxWorkloadPatterns {
		return Invalid.Errorf("%d patterns are over the limit of %d", len(patterns), maxWorkloadPatterns)
	}
	for _, pattern := range patterns {
		if len(pattern) > maxWorkloadPatternLength {
			return Invalid.Errorf("%.40q is over the limit of %d bytes", pattern, maxWorkloadPatternLength)
		}
		kind, name, _ := strings.Cut(pattern, ":")
		if workloadNouns[WorkloadKind(kind)] == "" || name == "" {
			return Invalid.Errorf("%q is not KIND:NAME, with a kind of container, pod, vm, slurm, pbs, gridengine or "+
				"htcondor", pattern)
		}
		if _, err := path.Match(name, ""); err != nil {
			return Invalid.Errorf("%q has a malformed wildcard", pattern)
		}
	}
	return nil
}

// Match reports whether any pattern selects w. A slash is a character like any other.
func (patterns WorkloadPatterns) Match(w Workload) bool {
	flat := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		kind, name, _ := strings.Cut(pattern, ":")
		matches, _ := path.Match(flat(name), flat(w.Name)) // A malformed pattern selects nothing.
		return matches && WorkloadKind(kind) == w.Kind
	})
}
