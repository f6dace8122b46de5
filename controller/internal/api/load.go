package api

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeLoad() {
	route(s, "GET /v1/jobs/{id}/load", protocol.RoleViewer, "reading a service's load and forecast", s.serviceLoad)
}

type loadInput struct {
	JobPath
	Since float64 `query:"since_s" default:"86400" minimum:"0" maximum:"1e9" doc:"How far back the history goes."`
}

func (s *Server) serviceLoad(c call, in *loadInput) (*body[protocol.ServiceLoad], error) {
	var load protocol.ServiceLoad
	var missing error
	err := s.core.Read(c, func(view core.View) {
		if job := view.State().Jobs[in.id()]; job != nil && job.Service != nil {
			load = view.Engine().ServiceLoad(job, view.Now(), time.Duration(in.Since*float64(time.Second)))
		} else {
			missing = protocol.NotFound.Errorf(`job %d is not a running service; "hepor services" lists them`, in.id())
		}
	})
	return answer(load, cmp.Or(err, missing))
}
