package api

import (
	"cmp"
	"runtime"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// serviceHandler lists, updates and scales services, and tells proxies where their replicas are.
type serviceHandler struct {
	core      core.Replica
	jobs      *jobReader
	admission *admission
}

func (h *serviceHandler) routes(r *router) {
	route(r, "GET /v1/services", protocol.RoleViewer, "listing services", h.listServices)
	route(r, "GET /v1/services/{id}", protocol.RoleViewer, "reading a service or awaiting its update", h.awaitService)
	route(r, "PUT /v1/services/{id}", protocol.RoleUser, "updating a service", h.updateService)
	route(r, "POST /v1/services/{id}/scale", protocol.RoleUser, "scaling a service", h.scaleService)
	route(r, "POST /v1/services/{id}/rollback", protocol.RoleUser, "rolling a service back", h.rollBack)
	route(r, "GET /v1/services/{id}/backends", protocol.RoleViewer, "finding healthy replicas", h.discover)
	route(r, "GET /v1/jobs/{id}/load", protocol.RoleViewer, "reading a service's load and forecast", h.serviceLoad)
	route(r, "GET /v1/discovery/prometheus", protocol.RoleViewer, "listing Prometheus targets", h.scrapeTargets)
}

// servicesOf returns the services that have not ended, oldest first.
func servicesOf(st *state.State) []*state.Job {
	var services []*state.Job
	for _, job := range st.Jobs {
		if job.Service != nil {
			services = append(services, job)
		}
	}
	slices.SortFunc(services, func(a, b *state.Job) int { return cmp.Compare(a.ID, b.ID) })
	return services
}

func notAService(id protocol.JobID) error {
	return protocol.NotFound.Errorf(`job %d is not a service; "hepor services" lists them`, id)
}

func (h *serviceHandler) listServices(c call, _ *struct{}) (*body[[]protocol.Service], error) {
	services := []protocol.Service{}
	err := h.core.Read(c, func(view core.View) {
		for _, job := range servicesOf(view.State()) {
			services = append(services, showService(job, view))
		}
	})
	return answer(services, err)
}

func (h *serviceHandler) service(c call, id protocol.JobID) (*body[protocol.Service], error) {
	var shown protocol.Service
	missing := notAService(id)
	err := h.jobs.read(c, id, func(job *state.Job, view core.View) {
		if job.Service != nil {
			shown, missing = showService(job, view), nil
		}
	})
	return answer(shown, cmp.Or(err, missing))
}

func (h *serviceHandler) awaitService(c call, in *awaitJobInput) (*body[protocol.Service], error) {
	err := await(c, h.core, in.timeout(), func() (settled bool, err error) {
		err = h.jobs.peek(c, in.id(), func(job *state.Job) {
			settled = job.Service == nil || job.Cancelled || !job.Service.Updating
		})
		return settled, err
	})
	if err != nil {
		return nil, err
	}
	return h.service(c, in.id())
}

func (h *serviceHandler) changeService(c call, id protocol.JobID, action string, command state.Command,
) (*body[protocol.Service], error) {
	if err := h.jobs.commitAsOwner(c, id, action, command); err != nil {
		return nil, err
	}
	return h.service(c, id)
}

type scaleInput struct {
	JobPath
	Body protocol.Scale
}

func (h *serviceHandler) scaleService(c call, in *scaleInput) (*body[protocol.Service], error) {
	scale := &state.ScaleService{Job: in.id(), Min: in.Body.Min, Max: in.Body.Max, Target: in.Body.Target}
	return h.changeService(c, in.id(), "scale it", scale)
}

func (h *serviceHandler) rollBack(c call, in *JobPath) (*body[protocol.Service], error) {
	return h.changeService(c, in.id(), "roll it back", &state.RollBack{Job: in.id()})
}

type updateInput struct {
	JobPath
	Body protocol.JobSpec
}

// updateService is for the owner alone, since the new content runs under the account of whoever sends it.
func (h *serviceHandler) updateService(c call, in *updateInput) (*body[protocol.Service], error) {
	var refused error
	spec := in.Body
	err := h.jobs.peek(c, in.id(), func(job *state.Job) {
		spec.Name = job.Spec.Name
		if job.Service == nil {
			refused = notAService(job.ID)
		} else if !c.Owns(&job.Submission) {
			refused = protocol.Forbidden.Errorf("service %d is %s's; only they may update it", job.ID, ownerFor(c, job))
		}
	})
	spec = spec.WithDefaults(protocol.Arch(runtime.GOARCH))
	if err := spec.CheckLimits(); err != nil {
		return nil, err
	}
	spec.Arch = slices.Compact(slices.Sorted(slices.Values(spec.Arch)))
	// The hash must cover the partition's defaults, as that of the submission does.
	peekErr := h.core.Peek(c, func(st *state.State) { spec = st.Partitioned(spec) })
	if err := cmp.Or(err, refused, peekErr, spec.Validate(), checkRequest(c, &spec, "")); err != nil {
		return nil, err
	}
	next, err := h.admission.submission(c, spec)
	if err != nil {
		return nil, err
	}
	err = h.core.Peek(c, func(st *state.State) { refused = checkAccount(st, &next) })
	if err := cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return h.changeService(c, in.id(), "update it", &state.UpdateService{Job: in.id(), Submission: next})
}

type loadInput struct {
	JobPath
	Since float64 `query:"since_s" default:"86400" minimum:"0" maximum:"1e9" doc:"How far back the history goes."`
}

func (h *serviceHandler) serviceLoad(c call, in *loadInput) (*body[protocol.ServiceLoad], error) {
	var load protocol.ServiceLoad
	var missing error
	err := h.core.Read(c, func(view core.View) {
		if job := view.State().Jobs[in.id()]; job != nil && job.Service != nil {
			load = view.Engine().ServiceLoad(job, view.Now(), time.Duration(in.Since*float64(time.Second)))
		} else {
			missing = protocol.NotFound.Errorf(`job %d is not a running service; "hepor services" lists them`, in.id())
		}
	})
	return answer(load, cmp.Or(err, missing))
}
