package api

import (
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// restoreHandler shows and resumes what a restore from a backup has stopped.
type restoreHandler struct {
	core core.Replica
}

func (h *restoreHandler) routes(r *router) {
	route(r, "GET /v1/restore", protocol.RoleAdmin, "reading what a restore has stopped", h.restoreStatus)
	route(r, "POST /v1/restore/resume-access", protocol.RoleAdmin, "resuming access after a restore",
		func(c call, _ *struct{}) (*struct{}, error) { return commit(c, h.core, &state.ResumeAccess{}) })
	route(r, "POST /v1/restore/resume-jobs", protocol.RoleAdmin, "resuming jobs after a restore",
		func(c call, _ *struct{}) (*struct{}, error) { return commit(c, h.core, &state.ResumeJobs{}) })
}

func (h *restoreHandler) restoreStatus(c call, _ *struct{}) (*body[protocol.RestoreStatus], error) {
	status := protocol.RestoreStatus{Held: []protocol.JobID{}, Adopted: []protocol.JobID{}, Unheard: []protocol.HostName{}}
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
		}
		for _, host := range st.Hosts {
			if host.Identity != nil && st.Unreconciled(host.Name) && (host.Power != protocol.PowerOff || host.Inferred) {
				status.Unheard = append(status.Unheard, host.Name)
			}
		}
	})
	return answer(status, err)
}
