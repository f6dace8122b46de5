package api

import (
	"cmp"
	"runtime"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeServices() {
	route(s, "GET /v1/services", protocol.RoleViewer, "listing services", s.listServices)
	route(s, "GET /v1/services/{id}", protocol.RoleViewer, "reading a service or awaiting its update", s.awaitService)
	route(s, "PUT /v1/services/{id}", protocol.RoleUser, "updating a service", s.updateService)
	route(s, "POST /v1/services/{id}/scale", protocol.RoleUser, "scaling a service", s.scaleService)
	route(s, "POST /v1/services/{id}/rollback", protocol.RoleUser, "rolling a service back", s.rollBack)
	route(s, "GET /v1/services/{id}/backends", protocol.RoleViewer, "finding healthy replicas", s.discover)
	route(s, "GET /v1/discovery/prometheus", protocol.RoleViewer, "listing Prometheus targets", s.scrapeTargets)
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

func (s *Server) listServices(c call, _ *struct{}) (*body[[]protocol.Service], error) {
	services := []protocol.Service{}
	err := s.core.Read(c, func(view core.View) {
		for _, job := range servicesOf(view.State()) {
			services = append(services, showService(job, view))
		}
	})
	return answer(services, err)
}

func (s *Server) service(c call, id protocol.JobID) (*body[protocol.Service], error) {
	var shown protocol.Service
	missing := notAService(id)
	err := s.readJob(c, id, func(job *state.Job, view core.View) {
		if job.Service != nil {
			shown, missing = showService(job, view), nil
		}
	})
	return answer(shown, cmp.Or(err, missing))
}

func (s *Server) awaitService(c call, in *awaitJobInput) (*body[protocol.Service], error) {
	err := s.await(c, in.patience(), func() (settled bool, err error) {
		err = s.peekJob(c, in.id(), func(job *state.Job) {
			settled = job.Service == nil || job.Cancelled || !job.Service.Updating
		})
		return settled, err
	})
	if err != nil {
		return nil, err
	}
	return s.service(c, in.id())
}

func (s *Server) steerService(c call, id protocol.JobID, action string, command state.Command,
) (*body[protocol.Service], error) {
	if err := s.steer(c, id, action, command); err != nil {
		return nil, err
	}
	return s.service(c, id)
}

type scaleInput struct {
	JobPath
	Body protocol.Scale
}

func (s *Server) scaleService(c call, in *scaleInput) (*body[protocol.Service], error) {
	scale := &state.ScaleService{Job: in.id(), Min: in.Body.Min, Max: in.Body.Max, Target: in.Body.Target}
	return s.steerService(c, in.id(), "scale it", scale)
}

func (s *Server) rollBack(c call, in *JobPath) (*body[protocol.Service], error) {
	return s.steerService(c, in.id(), "roll it back", &state.RollBack{Job: in.id()})
}

type updateInput struct {
	JobPath
	Body protocol.JobSpec
}

// updateService is for the owner alone, since the new content runs under the account of whoever sends it.
func (s *Server) updateService(c call, in *updateInput) (*body[protocol.Service], error) {
	var refused error
	spec := in.Body
	err := s.peekJob(c, in.id(), func(job *state.Job) {
		if spec.Name = job.Spec.Name; job.Service == nil {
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
	unread := s.core.Peek(c, func(st *state.State) { spec = st.Partitioned(spec) })
	if err := cmp.Or(err, refused, unread, spec.Validate(), mayAskFor(c, &spec, "")); err != nil {
		return nil, err
	}
	next, err := s.submission(c, spec)
	if err != nil {
		return nil, err
	}
	err = s.core.Peek(c, func(st *state.State) { refused = checkAccount(st, &next) })
	if err := cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return s.steerService(c, in.id(), "update it", &state.UpdateService{Job: in.id(), Submission: next})
}
