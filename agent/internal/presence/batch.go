package presence

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heporcloud/hepor/agent/internal/sysfs"
	"github.com/heporcloud/hepor/protocol"
)

// batchJob recognises the process that another scheduler keeps for each job or step. Its daemon alone is no work.
func (s *Surveyor) batchJob(p, parent foreignProcess) workload {
	switch {
	case p.is("slurmstepd"):
		// Its title is "slurmstepd: [JOB.STEP]". Under cgroup v2 one more idles for ever, to keep Slurm's scope alive.
		if title := s.proc.CommandLine(p.PID); !strings.HasSuffix(title, " infinity") {
			return workload{Kind: protocol.WorkloadSlurm, Name: cmp.Or(digitsAfter(title, "["), p.label())}
		}
	case p.is("sge_shepherd"):
		job := digitsAfter(s.proc.CommandLine(p.PID), "sge_shepherd-")
		return workload{Kind: protocol.WorkloadGridEngine, Name: cmp.Or(job, p.label())}
	case p.is("condor_starter"):
		// With -classad it only tells condor_startd what it can do.
		if words := s.proc.Arguments(p.PID); !slices.Contains(words, "-classad") {
			return workload{Kind: protocol.WorkloadHTCondor, Name: cmp.Or(argument(words, "-a"), p.label())}
		}
	case parent.is("pbs_mom"):
		// PBS has no such process. The daemon's children are its jobs, and its own hooks, which run as root.
		environment := "\x00" + strings.Join(s.proc.Environment(p.PID), "\x00")
		if job := digitsAfter(environment, "\x00PBS_JOBID="); job != "" || p.uid != 0 {
			return workload{Kind: protocol.WorkloadPBS, Name: cmp.Or(job, p.label())}
		}
	}
	return workload{}
}

// spooledPBSJobs returns the jobs that pbs_mom keeps a file for. They include those that have no process here yet, and
// those that an earlier pbs_mom started.
func (s *Surveyor) spooledPBSJobs(foreign []foreignProcess) (jobs []workload) {
	if !slices.ContainsFunc(foreign, func(p foreignProcess) bool { return p.is("pbs_mom") }) {
		return nil
	}
	for _, path := range sysfs.Find(s.root, "var/spool/*/mom_priv/jobs/*.JB") {
		if job := digitsAfter(filepath.Base(path), ""); job != "" {
			jobs = append(jobs, workload{Kind: protocol.WorkloadPBS, Name: job})
		}
	}
	return jobs
}
