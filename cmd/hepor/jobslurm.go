package main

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

	"github.com/heporcloud/hepor/internal/slurm"
	"github.com/heporcloud/hepor/internal/srun"
	"github.com/heporcloud/hepor/protocol"
)

func init() { registerJobFeature(func(jobFlags) {}, showSlurm) }

// slurmSource is what makes a jobSource's job a Slurm job.
type slurmSource struct {
	asked *slurm.Request
	job   *protocol.SlurmJob
	// sized is the job before Hepor's own flags changed it.
	sized protocol.JobFile
}

// readSlurmScript returns the job that a script's #SBATCH lines ask for, under SBATCH_ variables and options.
func readSlurmScript(cmd *cobra.Command, place, name, script string, options []slurm.Option, handled ...string,
) (*slurmSource, error) {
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
		progress(cmd, "warning: %s: %s", place, warning)
	}
	source, err := newSlurmSource(asked, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}
	source.sized.Script = script
	return source, nil
}

func newSlurmSource(asked *slurm.Request, name string) (*slurmSource, error) {
	file, job, err := asked.Job()
	if err != nil {
		return nil, err
	}
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	file.Name, job.Umask = cmp.Or(file.Name, name), uint32(mask)
	return &slurmSource{asked: asked, job: job, sized: file}, nil
}

// file returns a copy, since flags are read into what its pointers point to.
func (s *slurmSource) file() protocol.JobFile {
	file := s.sized
	if file.Cores = new(*file.Cores); file.Tasks != nil {
		file.Tasks = new(*file.Tasks)
	}
	return file
}

// addTo leaves the number of hosts open only if no flag has set the job's sizes.
func (s *slurmSource) addTo(spec *protocol.JobSpec) error {
	spec.Slurm = s.job
	if spec.Cores != *s.sized.Cores || spec.Memory != s.sized.Memory || spec.GPUs != s.sized.GPUs ||
		spec.Tasks != *cmp.Or(s.sized.Tasks, new(1)) {
		s.job.MostHosts = 0
	}
	return spec.Validate()
}

// variables returns the job's environment, given the submitter's.
func (s *slurmSource) variables(submitter map[string]string) map[string]string {
	env := s.asked.Variables(submitter)
	folder, _ := os.Getwd() // A folder that has been removed is no reason to refuse a job that runs elsewhere.
	host, _ := os.Hostname()
	maps.Copy(env, map[string]string{"SLURM_SUBMIT_DIR": folder, "SLURM_SUBMIT_HOST": host})
	return env
}

func showSlurm(out *sheet, spec *protocol.JobSpec) {
	job := spec.Slurm
	if job == nil {
		return
	}
	hosts := "1 host"
	if spec.Gang {
		hosts = english.Plural(spec.Tasks, "host", "")
	}
	if job.MostHosts > spec.Tasks {
		hosts += ", or on up to " + strconv.Itoa(job.MostHosts) + " if need be"
	}
	out.row("ranks:", fmt.Sprintf("%d of %s, on %s", job.Ranks, english.Plural(job.RankCores, "core", ""), hosts))
	if len(job.Exclude) > 0 {
		out.row("exclude:", abridged(job.Exclude))
	}
	if job.Attended {
		return
	}
	out.row("output:", slurm.OutputPattern(job, !spec.Array.IsZero()))
	out.rowsIfSet([][2]string{{"error:", job.Error}, {"input:", job.Input}})
}
