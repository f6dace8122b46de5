package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// allocationHandler tells srun and "hepor shell" where a job runs, and gives them its key.
type allocationHandler struct {
	core core.Core
	jobs *jobReader
}

func (h *allocationHandler) routes(r *router) {
	route(r, "GET /v1/jobs/{id}/allocation", protocol.RoleUser, "awaiting a job's allocation", h.awaitAllocation)
}

func (h *allocationHandler) awaitAllocation(c call, in *awaitJobInput) (*body[protocol.Allocation], error) {
	var allocation protocol.Allocation
	var refused error
	err := await(c, h.core, in.timeout(), func() (done bool, err error) {
		err = h.core.Peek(c, func(st *state.State) {
			if job := st.Jobs[in.id()]; job == nil {
				refused = protocol.Conflict.Errorf("job %d has ended, or never was", in.id())
			} else {
				allocation, refused = h.allocationOf(c, st, job)
			}
		})
		return refused != nil || allocation.Ready(0), err
	})
	err = cmp.Or(err, refused)
	if err == nil && len(allocation.Hosts) == 0 {
		err = h.jobs.read(c, in.id(), func(job *state.Job, view core.View) {
			allocation.WaitReason = showJob(c, job, view).WaitReason
		})
	}
	return answer(allocation, err)
}

// allocationOf is for the owner alone. It refuses administrators too, because the key starts programs under the owner's
// account and leaves no audit record.
func (h *allocationHandler) allocationOf(c call, st *state.State, job *state.Job) (protocol.Allocation, error) {
	switch {
	case !c.Owns(&job.Submission):
		return protocol.Allocation{}, protocol.Forbidden.Errorf("job %d is %s's; only they may enter it",
			job.ID, ownerFor(c, job))
	case !job.Spec.ServesSteps(0):
		return protocol.Allocation{}, protocol.Invalid.Errorf("job %d was not submitted by srun or hepor shell", job.ID)
	case job.Tasks[0].State != protocol.Running:
		return protocol.Allocation{}, nil
	}
	allocation, first := st.Allocation(job.Tasks[0].Attempt)
	allocation.Key = h.core.Key().StepKey(first)
	return allocation, nil
}
