package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeAllocations() {
	route(s, "GET /v1/jobs/{id}/allocation", protocol.RoleUser, "awaiting a job's allocation", s.awaitAllocation)
}

func (s *Server) awaitAllocation(c call, in *awaitJobInput) (*body[protocol.Allocation], error) {
	var allocation protocol.Allocation
	var refused error
	err := s.await(c, in.patience(), func() (done bool, err error) {
		err = s.core.Peek(c, func(st *state.State) {
			if job := st.Jobs[in.id()]; job == nil {
				refused = protocol.Conflict.Errorf("job %d has ended, or never was", in.id())
			} else {
				allocation, refused = s.allocationOf(c, st, job)
			}
		})
		return refused != nil || allocation.Ready(0), err
	})
	if err = cmp.Or(err, refused); err == nil && len(allocation.Hosts) == 0 {
		err = s.readJob(c, in.id(), func(job *state.Job, view core.View) {
			allocation.WaitReason = showJob(c, job, view).WaitReason
		})
	}
	return answer(allocation, err)
}

// allocationOf refuses administrators too, for the key starts programs as the owner's account and leaves no record.
func (s *Server) allocationOf(c call, st *state.State, job *state.Job) (protocol.Allocation, error) {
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
	allocation.Key = s.core.Key().StepKey(first)
	return allocation, nil
}

// divide settles what a Slurm job leaves to the cluster. It comes before the job is hashed, since it changes the job.
func (s *Server) divide(c call, spec *protocol.JobSpec) error {
	if spec.Slurm == nil || spec.Slurm.MostHosts <= spec.Tasks && spec.After.IsZero() {
		return nil
	}
	err := s.core.Peek(c, func(st *state.State) {
		st.Divide(spec)
		st.NameTasks(spec.After)
	})
	return cmp.Or(err, spec.Validate())
}
