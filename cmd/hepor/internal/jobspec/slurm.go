package jobspec

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/heporcloud/hepor/cmd/hepor/internal/console"
	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

// SlurmSource is the part of a Source that only a Slurm job has.
type SlurmSource struct {
	Request *slurm.Request
	Job     *protocol.SlurmJob
	// base is the job before Hepor's own flags changed it.
	base protocol.JobFile
}

// ReadSlurmScript returns the job that a script's #SBATCH lines ask for, under SBATCH_ variables and options.
func ReadSlurmScript(cmd *cobra.Command, place, name, script string, options []slurm.Option, handled ...string,
) (*SlurmSource, error) {
	written, warnings, err := slurm.Directives(script)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	asked, err := slurm.NewRequest(slices.Concat(written, slurm.FromVariables(srun.Environment()), options), time.Now(),
		handled...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	for _, warning := range append(asked.Warnings, warnings...) {
		console.Progress(cmd, "warning: %s: %s", place, warning)
	}
	source, err := NewSlurmSource(asked, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	source.base.Script = script
	return source, nil
}

// NewSlurmSource returns the job that Slurm's options ask for. name is its default name.
func NewSlurmSource(asked *slurm.Request, name string) (*SlurmSource, error) {
	file, job, err := asked.Job()
	if err != nil {
		return nil, err
	}
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	file.Name, job.Umask = cmp.Or(file.Name, name), uint32(mask)
	return &SlurmSource{Request: asked, Job: job, base: file}, nil
}

// File returns a copy of the job's file, which flags can change without changing the original.
func (s *SlurmSource) File() protocol.JobFile {
	file := s.base
	file.Cores = new(*file.Cores)
	if file.Tasks != nil {
		file.Tasks = new(*file.Tasks)
	}
	return file
}

// addTo makes spec a Slurm job. If one of Hepor's flags has changed the job's sizes, the cluster may no longer divide
// it among more hosts.
func (s *SlurmSource) addTo(spec *protocol.JobSpec) error {
	spec.Slurm = s.Job
	if spec.Cores != *s.base.Cores || spec.Memory != s.base.Memory || spec.GPUs != s.base.GPUs ||
		spec.Tasks != *cmp.Or(s.base.Tasks, new(1)) {
		s.Job.MaxHosts = 0
	}
	return spec.Validate()
}

// Variables returns the job's environment, given the submitter's.
func (s *SlurmSource) Variables(submitter map[string]string) map[string]string {
	env := s.Request.Variables(submitter)
	folder, _ := os.Getwd() // A folder that has been removed is no reason to refuse a job that runs elsewhere.
	host, _ := os.Hostname()
	maps.Copy(env, map[string]string{"SLURM_SUBMIT_DIR": folder, "SLURM_SUBMIT_HOST": host})
	return env
}

func showSlurm(out *console.Table, spec *protocol.JobSpec) {
	job := spec.Slurm
	if job == nil {
		return
	}
	hosts := "1 host"
	if spec.Gang {
		hosts = english.Plural(spec.Tasks, "host", "")
	}
	if job.MaxHosts > spec.Tasks {
		hosts += ", or on up to " + strconv.Itoa(job.MaxHosts) + " if need be"
	}
	out.Row("ranks:", fmt.Sprintf("%d of %s, on %s", job.Ranks, english.Plural(job.RankCores, "core", ""), hosts))
	if len(job.Exclude) > 0 {
		out.Row("exclude:", console.Abridge(job.Exclude))
	}
	if job.Attended {
		return
	}
	out.Row("output:", slurm.OutputPattern(job, !spec.Array.IsZero()))
	out.RowsIfSet([][2]string{{"error:", job.Error}, {"input:", job.Input}})
}
