package presence

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/agent/internal/procfs"
)

// detailsTTL is how long a process's details are taken to stay the same, unless it starts another program. Reading
// them at every survey would be most of what an idle agent costs.
const detailsTTL = time.Minute

// details are the facts about a process that cost extra reads of proc.
type details struct {
	uid uint32
	// program is the name of its file, or else its own.
	program string
	// cgroup is the workload that its cgroups name, or zero.
	cgroup workload
}

// detailCache holds the foreign processes of the last survey.
type detailCache struct {
	byPID map[int]foreignProcess
	// ownCgroups are the agent's, as of readAt, when all details were last read.
	ownCgroups string
	readAt     time.Duration
}

// foreignProcesses lists the processes that are neither Hepor's nor the kernel's.
func (s *Surveyor) foreignProcesses(q Request) []foreignProcess {
	cache := &s.cache
	if q.Afresh || cache.byPID == nil || q.Now-cache.readAt >= detailsTTL {
		*cache = detailCache{ownCgroups: s.proc.Cgroups(s.pid), readAt: q.Now}
	}
	table := s.proc.ScanUsers()
	ours := table.Families(q.Ours...)
	foreign, byPID := make([]foreignProcess, 0, len(table)), make(map[int]foreignProcess, len(table))
	for _, process := range table {
		if _, mine := ours[process.PID]; mine || process.Kernel {
			continue
		}
		p, known := cache.byPID[process.PID]
		if !known || p.Started != process.Started || p.Name != process.Name {
			p.details = s.readDetails(process)
		}
		p.Process = process
		foreign, byPID[p.PID] = append(foreign, p), p
	}
	cache.byPID = byPID
	return foreign
}

func (s *Surveyor) readDetails(p procfs.Process) details {
	return details{
		uid: s.proc.UID(p.PID), program: cmp.Or(s.proc.Program(p.PID), p.Name),
		cgroup: workloadOfCgroups(s.proc.Cgroups(p.PID), s.cache.ownCgroups),
	}
}
