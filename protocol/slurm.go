package protocol

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heporcloud/hepor/internal/saturate"
)

const (
	maxPathBytes = 4096
	maxExcluded  = 1000
)

// SlurmJob makes a job run as under Slurm. Each task is one host's share of it. In a gang only the first task runs the
// job's script, the others wait for the steps that srun starts, and the job ends with the first.
type SlurmJob struct {
	// Ranks is how many programs srun starts by default, which Slurm calls tasks. Each has RankCores whole cores.
	Ranks     int `json:"ranks"`
	RankCores int `json:"rank_cores"`
	// MaxHosts, if above the job's Tasks, lets the cluster divide the ranks among up to so many hosts, where fewer
	// cannot hold them.
	MaxHosts int `json:"most_hosts,omitempty"`
	// CoreMemory, RankGPUs and TotalGPUs, where set, are what the job's sizes follow from when it is divided.
	CoreMemory Bytes   `json:"core_memory_bytes,omitempty"`
	RankGPUs   Devices `json:"rank_gpus,omitempty"`
	TotalGPUs  Devices `json:"total_gpus,omitempty"`
	// Exclude are hosts that the job may not run on.
	Exclude []HostName `json:"exclude,omitempty"`

	// Input, Output and Error are Slurm's patterns of file names. Output defaults to slurm-%j.out, or in an array to
	// slurm-%A_%a.out, and Error to Output. Append keeps what those files hold.
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
	Error  string `json:"error,omitempty"`
	Append bool   `json:"append,omitempty"`
	Umask  uint32 `json:"umask"`
	// Attended has the first task wait for steps too, and last as long as the client that starts them. The job's
	// command is then only displayed.
	Attended bool `json:"attended,omitempty"`
}

// ServesSteps reports whether a task waits for steps, in place of running the job's command.
func (s *JobSpec) ServesSteps(task int) bool {
	return s.Slurm != nil && (s.Slurm.Attended || s.Gang && task > 0)
}

// Excluded returns the hosts that the job may not run on.
func (s *JobSpec) Excluded() []HostName {
	if s.Slurm == nil {
		return nil
	}
	return s.Slurm.Exclude
}

// DivideAmong sizes the tasks of a Slurm job for a number of hosts. Every task is sized for the host with the most
// ranks.
func (s *JobSpec) DivideAmong(hosts int) {
	share := func(total int) int { return (total + hosts - 1) / hosts }
	ranks := share(s.Slurm.Ranks)
	s.Cores = min(saturate.Mul(Core, int64(ranks*s.Slurm.RankCores)), MaxCPU)
	if s.Slurm.CoreMemory > 0 {
		s.Memory = saturate.Mul(s.Slurm.CoreMemory, int64(ranks*s.Slurm.RankCores))
	}
	if gpus := max(s.Slurm.RankGPUs.times(ranks), Devices(share(int(s.Slurm.TotalGPUs)))); gpus > 0 {
		s.GPUs = gpus
	}
	if hosts > 1 {
		s.Tasks, s.Gang, s.Spread = hosts, true, true
	}
}

func (s *JobSpec) validateSlurm() error {
	const maxRankCores = 4096
	job := s.Slurm
	if job == nil {
		return nil
	}
	badName := func(host HostName) bool { return host.Validate() != nil }
	badPath := func(path string) bool {
		return len(path) > maxPathBytes || !utf8.ValidString(path) || strings.ContainsRune(path, 0)
	}
	switch {
	case !slices.Equal(s.Platforms, []Platform{Process}) || s.Restartable != nil || s.Service != nil:
		return Invalid.Errorf("a Slurm job runs as a plain process: in no container or VM, not restartable, and no service")
	case s.Gang && s.Tasks > 1 && !s.Spread:
		return Invalid.Errorf("slurm: a gang must be spread, for each task is one host's share")
	case job.Attended && s.Tasks > 1 && !s.Gang:
		return Invalid.Errorf("slurm: the tasks of an attended job must be a gang")
	case job.Ranks < 1 || job.Ranks > MaxTasks || job.RankCores < 1 || job.RankCores > maxRankCores:
		return Invalid.Errorf("slurm: ask for 1 to %d ranks of 1 to %d cores", MaxTasks, maxRankCores)
	case job.MaxHosts < 0 || job.MaxHosts > job.Ranks || job.MaxHosts > 1 && s.Tasks > 1 && !s.Gang:
		return Invalid.Errorf("slurm: most_hosts cannot be above ranks, nor above 1 in an array")
	case job.CoreMemory < 0 || job.CoreMemory > TiB || job.RankGPUs < 0 || job.RankGPUs > MaxDevices ||
		job.TotalGPUs < 0 || job.TotalGPUs > MaxTasks:
		return Invalid.Errorf("slurm: the memory for each core or the number of GPUs is out of range")
	case len(job.Exclude) > maxExcluded || slices.ContainsFunc(job.Exclude, badName):
		return Invalid.Errorf("slurm: exclude up to %d hosts, by their names", maxExcluded)
	case badPath(job.Input) || badPath(job.Output) || badPath(job.Error):
		return Invalid.Errorf("slurm: a file's name must be UTF-8 text of up to %d bytes", maxPathBytes)
	}
	return nil
}

// Allocation is where one run of a gang or of a Slurm job's task takes place.
type Allocation struct {
	// Hosts are in the order of the tasks, of which each holds the next few.
	Hosts []AllocatedHost `json:"hosts"`
	// Restarts counts the earlier runs.
	Restarts int `json:"restarts,omitempty"`
	// Key lets its holder start steps as the job's account. No other run has the same one.
	Key []byte `json:"key,omitempty"`
	// WaitReason says why there are no Hosts yet.
	WaitReason
}

// AllocatedHost is one host's part in an Allocation.
type AllocatedHost struct {
	Name  HostName `json:"name"`
	Tasks int      `json:"tasks"`
	// Cores are those of each task: in an exclusive Slurm job, all of the host's.
	Cores CPU `json:"cores"`
	// Steps is the address at which the host's task takes steps, once it does.
	Steps string `json:"steps,omitempty"`
}

// Ready reports whether the hosts from this one on take steps.
func (a *Allocation) Ready(from int) bool {
	return len(a.Hosts) > 0 && !slices.ContainsFunc(a.Hosts[from:], func(h AllocatedHost) bool { return h.Steps == "" })
}
