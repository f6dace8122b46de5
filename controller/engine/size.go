package engine

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/predictors/sizing"
	"github.com/heporcloud/hepor/protocol"
)

// Below these, reservations would let a host take more tasks than its agent and their shims can bear.
const (
	minCores  = protocol.Core / 10
	minMemory = 32 * protocol.MiB
)

// size returns what is expected of a new job, or nil if nothing like it has been measured.
func (e *Engine) size(submission *state.Submission) *state.Size {
	known, spec := &e.state.Sizes, &submission.Spec
	if known.Writes == 0 || spec.Maintenance || spec.Service != nil || spec.Tasks < 1 {
		return nil
	}
	job := &state.Job{Submission: *submission, Submitted: e.out.Batch.At}
	size, kind := &state.Size{}, known.Kind(job)
	if kind != nil {
		size.Runs = len(kind.Runs)
		if plan, ok := sizing.Estimate(job.Shape(), min(spec.Tasks, state.MaxSlots), kind.Runs); ok {
			sizeCores(size, spec, plan)
		}
	}
	if request, sized := job.MemoryRequest(); sized && spec.Memory > 0 {
		models := e.learner.Models()
		size.Memory = models.Peaks.Advise(request, max(models.Runtimes.Predict(job.Features()).Mean(), time.Second))
		size.Memory.Memory = min(max(size.Memory.Memory, minMemory), spec.Memory)
	}
	if len(size.Cores) == 0 && size.Memory.Runs == 0 {
		return nil
	}
	size.WhyNotShrunk = whyFull(spec, e.state.Settings.RightSizing)
	if size.WhyNotShrunk == "" && kind != nil {
		size.WhyNotShrunk = kind.WhyNotShrunk
	}
	return size
}

// whyFull returns why a job is reserved what it asks for whatever its earlier runs used, or "". A shrunk task may be
// slowed or run again, so the setting does not speak for a job that has asked for the opposite.
func whyFull(spec *protocol.JobSpec, setting protocol.Mode) string {
	switch {
	case spec.RightSize != nil && !*spec.RightSize:
		return "the job has opted out"
	case spec.RightSize == nil && setting != protocol.Act:
		return state.NotOptedIn
	case spec.Exclusive:
		return "the job has its hosts to itself"
	case spec.Slurm != nil && spec.Slurm.Attended:
		return "a shell or an srun cannot be run again"
	case spec.RightSize != nil:
		return ""
	case spec.Slurm != nil && spec.Retries != nil && *spec.Retries == 0:
		return "the job may not be requeued"
	case spec.Flexible():
		return "the job's contract promises an end"
	default:
		return ""
	}
}

func sizeCores(size *state.Size, spec *protocol.JobSpec, plan sizing.Plan) {
	size.Limits, size.Cores = plan.Limits, slices.Repeat([]protocol.CPU{spec.Cores}, len(plan.Tasks))
	for slot, task := range plan.Tasks {
		// Runs that were allowed fewer cores say nothing of how many more would be used.
		if !spec.Interactive && plan.Asked >= spec.Cores {
			size.Cores[slot] = min(max(task.Reserve, minCores), spec.Cores)
		}
		if task.Straggler && plan.Limits.Straggles(task.Rate) {
			size.Stragglers = append(size.Stragglers, slot)
		}
	}
}
