package api

import (
	"errors"
	"time"

	"github.com/heporcloud/hepor/controller/internal/accounting"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// reportHandler serves the figures of the package accounting.
type reportHandler struct {
	core     core.Replica
	reporter accounting.Reporter
}

func (h *reportHandler) routes(r *router) {
	route(r, "GET /v1/report", protocol.RoleViewer, "reading a report", h.report)
	route(r, "GET /v1/savings", protocol.RoleViewer, "reading the savings", h.savings)
	route(r, "GET /v1/usage", protocol.RoleViewer, "reading power and load over time", h.usage)
}

type reportInput struct {
	By    protocol.Grouping `query:"by" enum:"user,job,host" default:"user"`
	From  time.Time         `query:"from" doc:"By default 30 days before until."`
	Until time.Time         `query:"until" doc:"By default now."`
	User  protocol.UserName `query:"user" doc:"Only this user's tasks."`
	Limit int               `query:"limit" minimum:"0" doc:"List only the largest, and sum the others. By default all."`
}

func (h *reportHandler) report(c call, in *reportInput) (*body[protocol.EnergyReport], error) {
	return answer(h.reporter.Report(c, accounting.ReportQuery(*in)))
}

func (h *reportHandler) savings(c call, _ *struct{}) (*body[protocol.Savings], error) {
	var savings protocol.Savings
	err := h.core.Read(c, func(view core.View) { savings = accounting.Savings(view) })
	return answer(savings, err)
}

type usageInput struct {
	Host  protocol.HostName `query:"host" doc:"By default the whole cluster."`
	From  time.Time         `query:"from" doc:"By default 24 hours before until."`
	Until time.Time         `query:"until" doc:"By default now."`
}

func (h *reportHandler) usage(c call, in *usageInput) (*body[protocol.Usage], error) {
	usage, err := h.reporter.Usage(c, in.Host, in.From, in.Until)
	if errors.Is(err, accounting.ErrUnknownHost) {
		err = noSuchHost(in.Host)
	}
	return answer(usage, err)
}
