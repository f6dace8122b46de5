package api

import (
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/version"
	"github.com/heporcloud/hepor/protocol"
)

// clusterHandler serves what concerns the whole cluster: status, events, settings, controllers and backups.
type clusterHandler struct {
	core  core.Core
	errs  errorWriter
	hosts hostCounter
}

func (h *clusterHandler) routes(r *router) {
	route(r, "GET "+healthPath, open, "checking health", h.health)
	route(r, "GET /v1/status", protocol.RoleViewer, "reading the status", h.status)
	route(r, "GET /v1/events", protocol.RoleViewer, "reading events", h.events)
	route(r, "GET /v1/settings", protocol.RoleViewer, "reading the settings", h.settings)
	route(r, "PUT /v1/settings", protocol.RoleAdmin, "changing the settings", h.setSettings)
	route(r, "GET "+membersPath, protocol.RoleViewer, "listing controllers", h.members)
	route(r, "GET /v1/backup", protocol.RoleAdmin, "taking a backup", h.backup)
	route(r, "DELETE "+membersPath+"/{name}", protocol.RoleAdmin, "removing a controller",
		func(c call, in *memberInput) (*struct{}, error) { return nil, h.core.RemoveMember(c, c.Name, in.Name) })
	route(r, "POST "+membersPath+"/transfer", protocol.RoleAdmin, "transferring leadership",
		func(c call, in *body[protocol.TransferRequest]) (*struct{}, error) {
			return nil, h.core.Transfer(c, c.Name, in.Body.To)
		})
}

type memberInput struct {
	Name string `path:"name"`
}

type healthOutput struct {
	Status int
	Body   protocol.Health
}

func (h *clusterHandler) health(call, *struct{}) (*healthOutput, error) {
	if _, known := h.core.Leader(); !known {
		return &healthOutput{Status: http.StatusServiceUnavailable}, nil
	}
	return &healthOutput{Status: http.StatusOK, Body: protocol.Health{Ready: true}}, nil
}

func (h *clusterHandler) status(c call, _ *struct{}) (*body[protocol.Status], error) {
	status, err := h.hosts.counts(c, h.core)
	if err != nil {
		return nil, err
	}
	status.Leader, status.Version = h.core.Self().Name, version.String()
	err = h.core.Read(c, func(view core.View) {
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

func (h *clusterHandler) events(c call, in *eventsInput) (*body[[]protocol.LoggedEvent], error) {
	kinds := []protocol.EventKind{protocol.EventPower, protocol.EventAdvice, protocol.EventAlert, protocol.EventJob}
	if in.Kind != "" {
		kinds = []protocol.EventKind{in.Kind}
	}
	if in.Kind == protocol.EventAudit && !c.IsAdmin() {
		return nil, c.Require(protocol.RoleAdmin, "reading the audit log")
	}
	stored, err := h.core.Events(core.EventQuery{
		Kinds: kinds, User: in.User, Host: in.Host, Job: protocol.JobID(in.Job), Since: in.Since, Before: in.Before,
		After: in.After, Limit: in.Limit,
	})
	events := make([]protocol.LoggedEvent, len(stored))
	for i, event := range stored {
		events[i] = protocol.LoggedEvent{Serial: event.Serial, Event: event.Event}
	}
	return answer(events, err)
}

func (h *clusterHandler) settings(c call, _ *struct{}) (*body[protocol.Settings], error) {
	var settings protocol.Settings
	err := h.core.Peek(c, func(st *state.State) { settings = st.Settings })
	return answer(settings, err)
}

func (h *clusterHandler) setSettings(c call, in *body[protocol.Settings]) (*struct{}, error) {
	if err := in.Body.CheckLimits(); err != nil {
		return nil, err
	}
	// "Local" would mean another zone on each controller.
	if _, err := time.LoadLocation(in.Body.TimeZone); err != nil || in.Body.TimeZone == "Local" {
		return nil, protocol.Invalid.Errorf("time_zone: %.64q is unknown; write one such as Europe/Berlin", in.Body.TimeZone)
	}
	return commit(c, h.core, &state.SetSettings{Settings: in.Body})
}

func (h *clusterHandler) members(c call, _ *struct{}) (*body[[]protocol.Member], error) {
	return answer(h.core.Members(c), nil)
}

func (h *clusterHandler) backup(c call, _ *struct{}) (*huma.StreamResponse, error) {
	note := &state.Note{Kind: protocol.EventAudit, Code: protocol.EventBackupTaken, Message: "took a backup"}
	if _, err := commit(c, h.core, note); err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		_, w := humago.Unwrap(ctx)
		w.Header().Set("Content-Type", "application/octet-stream")
		stream := &trackingWriter{Writer: w}
		switch err := h.core.Backup(c, stream); {
		case err == nil:
		case stream.begun:
			h.errs.log.Error("a backup broke off", "error", err)
			panic(http.ErrAbortHandler) // a clean end would pass half a backup off as whole
		default:
			h.errs.write(w, err)
		}
	}}, nil
}
