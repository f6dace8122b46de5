package api

import (
	"slices"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

type submitInput struct {
	Key  string `header:"Idempotency-Key" doc:"A repeat with the same key returns the first job."`
	Body protocol.JobSpec
}

func (h *jobHandler) submit(c call, in *submitInput) (*body[protocol.Submitted], error) {
	job, err := h.admission.admit(c, in.Body, in.Key)
	if err != nil {
		return nil, err
	}
	outcome, err := h.commitJob(c, state.Submit{Key: in.Key, Submission: job})
	return answer(protocol.Submitted{ID: outcome.Job}, err)
}

// commitJob submits a job. Apply cannot read history, so the command carries the result of each dependency on a job
// that has ended. If another ends before the command is applied, Apply answers Conflict, and this tries again.
func (h *jobHandler) commitJob(c call, submit state.Submit) (state.Outcome, error) {
	for tries := len(submit.Spec.After.List); ; tries-- {
		var err error
		submit.Resolved, err = h.endedDependencies(c, &submit.Spec)
		if err != nil {
			return state.Outcome{}, err
		}
		outcome, err := h.core.Do(c, c.Name, new(submit))
		if tries == 0 || outcome.Err == nil || outcome.Err.Code != protocol.Conflict {
			return outcome, err
		}
	}
}

// endedDependencies evaluates the dependencies on jobs that have left the state, by their index in spec.After.
func (h *jobHandler) endedDependencies(c call, spec *protocol.JobSpec) (map[int]state.DependencyStatus, error) {
	if spec.After.IsZero() {
		return nil, nil
	}
	var gone []int
	err := h.core.Peek(c, func(st *state.State) {
		for i, on := range spec.After.List {
			if on.Kind != protocol.Singleton && st.Jobs[on.Job] == nil {
				gone = append(gone, i)
			}
		}
	})
	statuses, listed := map[int]state.DependencyStatus{}, map[int]bool{}
	for _, i := range gone {
		other, err := h.jobs.ended(spec.After.List[i].Job)
		if err != nil {
			return nil, err
		}
		// A task is listed once, so that the command does not grow with the tasks times the dependencies.
		status := state.CheckDependency(spec, spec.After.List[i], other)
		status.FailedTasks = slices.DeleteFunc(status.FailedTasks, func(task int) bool { return listed[task] })
		for _, task := range status.FailedTasks {
			listed[task] = true
		}
		statuses[i] = status
	}
	return statuses, err
}
