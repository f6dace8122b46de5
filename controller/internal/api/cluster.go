package api

import (
	"io"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeCluster() {
	route(s, "GET "+healthPath, open, "checking health", s.health)
	route(s, "GET /v1/status", protocol.RoleViewer, "reading the status", s.status)
	route(s, "GET /v1/events", protocol.RoleViewer, "reading events", s.events)
	route(s, "GET /v1/settings", protocol.RoleViewer, "reading the settings", s.settings)
	route(s, "PUT /v1/settings", protocol.RoleAdmin, "changing the settings", s.setSettings)
	route(s, "GET "+membersPath, protocol.RoleViewer, "listing controllers", s.members)
	route(s, "GET /v1/backup", protocol.RoleAdmin, "taking a backup", s.backup)
	route(s, "DELETE "+membersPath+"/{name}", protocol.RoleAdmin, "removing a controller",
		func(c call, in *memberInput) (*struct{}, error) { return nil, s.core.RemoveMember(c, c.Name, in.Name) })
	route(s, "POST "+membersPath+"/transfer", protocol.RoleAdmin, "transferring leadership",
		func(c call, in *body[protocol.TransferRequest]) (*struct{}, error) {
			return nil, s.core.Transfer(c, c.Name, in.Body.To)
		})
}

type memberInput struct {
	Name string `path:"name"`
}

type healthOutput struct {
	Status int
	Body   protocol.Health
}

func (s *Server) health(call, *struct{}) (*healthOutput, error) {
	if _, known := s.core.Leader(); !known {
		return &healthOutput{Status: http.StatusServiceUnavailable}, nil
	}
	return &healthOutput{Status: http.StatusOK, Body: protocol.Health{Ready: true}}, nil
}

func (s *Server) status(c call, _ *struct{}) (*body[protocol.Status], error) {
	status, err := s.hosts.take(c, s.core)
	if err != nil {
		return nil, err
	}
	status.Leader, status.Version = s.core.Self().Name, version.String()
	err = s.core.Read(c, func(view core.View) {
		st := view.State()
		status.Members, status.Mode, status.Moves = st.Cluster.Endpoints(), st.Settings.Mode, moveTotals(&st.Moves)
		status.Budgets = st.Settings.Budgets
		if freeze := st.Freeze; freeze != nil {
			status.Freeze = &protocol.Freeze{Cause: freeze.Cause, By: freeze.By, Since: wall(freeze.Since)}
		}
		for _, job := range st.Jobs {
			if job.State == protocol.Running {
				status.RunningJobs++
			}
		}
		status.PendingJobs = len(st.Jobs) - status.RunningJobs
	})
	return answer(status, err)
}

type eventsInput struct {
	Kind   protocol.EventKind `query:"kind" enum:"audit,power,advice,alert,job" doc:"By default all but audit."`
	User   protocol.UserName  `query:"user"`
	Host   protocol.HostName  `query:"host"`
	Job    uint64             `query:"job"`
	Since  time.Time          `query:"since"`
	Before uint64             `query:"before" doc:"Only lower serials, for the next page."`
	After  uint64             `query:"after" doc:"Only higher serials, to follow the log."`
	Limit  int                `query:"limit" default:"1000" minimum:"1" maximum:"1000"`
}

func (s *Server) events(c call, in *eventsInput) (*body[[]protocol.LoggedEvent], error) {
	kinds := []protocol.EventKind{protocol.EventPower, protocol.EventAdvice, protocol.EventAlert, protocol.EventJob}
	if in.Kind != "" {
		kinds = []protocol.EventKind{in.Kind}
	}
	if in.Kind == protocol.EventAudit && !c.IsAdmin() {
		return nil, c.Require(protocol.RoleAdmin, "reading the audit log")
	}
	stored, err := s.core.Events(core.EventQuery{
		Kinds: kinds, User: in.User, Host: in.Host, Job: protocol.JobID(in.Job), Since: in.Since, Before: in.Before,
		After: in.After, Limit: in.Limit,
	})
	events := make([]protocol.LoggedEvent, len(stored))
	for i, event := range stored {
		events[i] = protocol.LoggedEvent{Serial: event.Serial, Event: event.Event}
	}
	return answer(events, err)
}

func (s *Server) settings(c call, _ *struct{}) (*body[protocol.Settings], error) {
	var settings protocol.Settings
	err := s.core.Peek(c, func(st *state.State) { settings = st.Settings })
	return answer(settings, err)
}

func (s *Server) setSettings(c call, in *body[protocol.Settings]) (*struct{}, error) {
	if err := in.Body.CheckLimits(); err != nil {
		return nil, err
	}
	// "Local" would mean another zone on each controller.
	if _, err := time.LoadLocation(in.Body.TimeZone); err != nil || in.Body.TimeZone == "Local" {
		return nil, protocol.Invalid.Errorf("time_zone: %.64q is unknown; write one such as Europe/Berlin", in.Body.TimeZone)
	}
	return s.do(c, &state.SetSettings{Settings: in.Body})
}

func (s *Server) members(c call, _ *struct{}) (*body[[]protocol.Member], error) {
	return answer(s.core.Members(c), nil)
}

func (s *Server) backup(c call, _ *struct{}) (*huma.StreamResponse, error) {
	if _, err := s.do(c, &state.Note{Kind: protocol.EventAudit, Message: "took a backup"}); err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		w.Header().Set("Content-Type", "application/octet-stream")
		stream := &begunWriter{Writer: w}
		switch err := s.core.Backup(c, stream); {
		case err == nil:
		case stream.begun:
			s.log.Error("a backup broke off", "error", err)
			panic(http.ErrAbortHandler) // a clean end would pass half a backup off as whole
		default:
			s.refuse(w, err)
		}
	}}, nil
}

type begunWriter struct {
	io.Writer
	begun bool
}

func (w *begunWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.Writer.Write(data)
}
