package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// restoreHandler shows and resumes what a restore from a backup has stopped.
type restoreHandler struct {
	core core.Replica
	jobs *jobReader
}

func (h *restoreHandler) routes(r *router) {
	route(r, "GET /v1/restore", protocol.RoleAdmin, "reading what a restore has stopped", h.restoreStatus)
	route(r, "POST /v1/restore/resume-access", protocol.RoleAdmin, "resuming access after a restore",
		func(c call, _ *struct{}) (*struct{}, error) { return commit(c, h.core, &state.ResumeAccess{}) })
	route(r, "POST /v1/restore/resume-jobs", protocol.RoleAdmin, "resuming jobs after a restore",
		func(c call, _ *struct{}) (*struct{}, error) { return commit(c, h.core, &state.ResumeJobs{}) })
	route(r, "POST /v1/restore/jobs/{id}/done", protocol.RoleAdmin, "ending a held job as succeeded", h.markDone)
}

type markDoneInput struct {
	JobPath
	Body *protocol.Completion
}

func (h *restoreHandler) markDone(c call, in *markDoneInput) (*body[protocol.Job], error) {
	var refused error
	var repeated bool
	done := &state.MarkDone{Job: in.id()}
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		if in.Body != nil {
			done.Tasks, refused = tasksOf(job, in.Body.Tasks)
		}
		repeated = job.State == protocol.Succeeded
	})
	err = cmp.Or(err, refused)
	if err == nil && !repeated {
		_, err = commit(c, h.core, done)
	}
	if err != nil {
		return nil, err
	}
	var shown protocol.Job
	err = h.jobs.read(c, in.id(), func(job *state.Job, view core.View) { shown = showJob(c, job, view) })
	return answer(shown, err)
}

func (h *restoreHandler) restoreStatus(c call, _ *struct{}) (*body[protocol.RestoreStatus], error) {
	status := protocol.RestoreStatus{
		Held: []protocol.JobID{}, HeldBefore: []protocol.JobID{}, Adopted: []protocol.JobID{},
		Unheard: []protocol.HostName{},
	}
	err := h.core.Peek(c, func(st *state.State) {
		if st.Restoration == nil {
			return
		}
		status.Restored, status.AccessSuspended = wall(st.Restoration.At), st.Access.Suspension != nil
		status.PowerFrozen = st.Freeze != nil
		for _, job := range st.JobsInOrder() {
			if job.Placeholder {
				status.Adopted = append(status.Adopted, job.ID)
			} else if job.HeldBy == state.ByRestore {
				status.Held = append(status.Held, job.ID)
			}
			if job.OwnHold.By != "" {
				status.HeldBefore = append(status.HeldBefore, job.ID)
			}
		}
		for _, host := range st.Hosts {
			if host.Identity != nil && st.Unreconciled(host.Name) && (host.Power != protocol.PowerOff || host.Inferred) {
				status.Unheard = append(status.Unheard, host.Name)
			}
		}
	})
	return answer(status, err)
}
