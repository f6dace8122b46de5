package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// ReportQuery says what a report covers. Its zero value is the last 30 days by user.
type ReportQuery struct {
	By          protocol.Grouping
	From, Until time.Time
	// User leaves out all but that user's tasks.
	User protocol.UserName
	// Limit, if set, is how many users, jobs or hosts get a row of their own.
	Limit int
}

// Report divides the energy, cost and CO2 of a period.
func (c *Client) Report(ctx context.Context, query ReportQuery) (protocol.EnergyReport, error) {
	return get[protocol.EnergyReport](ctx, c, "/v1/report", parameters(map[string]string{
		"by": string(query.By), "from": timeParameter(query.From), "until": timeParameter(query.Until),
		"user": string(query.User), "limit": number(query.Limit),
	}))
}

// Savings returns what the hosts have used, and saved against always-on.
func (c *Client) Savings(ctx context.Context) (protocol.Savings, error) {
	return get[protocol.Savings](ctx, c, "/v1/savings", nil)
}

// Usage returns the power and load of a host, or with no name of the cluster. Zero times give the last 24 hours.
func (c *Client) Usage(ctx context.Context, host protocol.HostName, from, until time.Time) (protocol.Usage, error) {
	return get[protocol.Usage](ctx, c, "/v1/usage", parameters(map[string]string{
		"host": string(host), "from": timeParameter(from), "until": timeParameter(until),
	}))
}

// Tariff returns the prices and carbon intensity, with their means for some hours. Zeros give the next 24.
func (c *Client) Tariff(ctx context.Context, from time.Time, hours int) (protocol.Tariff, error) {
	return get[protocol.Tariff](ctx, c, "/v1/tariff", parameters(map[string]string{
		"from": timeParameter(from), "hours": number(hours),
	}))
}

// SetTariff replaces the prices or the carbon intensity with a constant or a timetable.
func (c *Client) SetTariff(ctx context.Context, quantity protocol.Quantity, plan protocol.PlanRequest) error {
	return change(ctx, c, http.MethodPut, tariffPath(quantity), plan)
}

// ExtendTariff adds to a series, and replaces what that held over the same span. Repeating it does no harm.
func (c *Client) ExtendTariff(ctx context.Context, quantity protocol.Quantity, series protocol.SeriesRequest) error {
	return change(ctx, c, http.MethodPost, tariffPath(quantity)+"/series", series)
}

// RemoveTariff leaves the cluster without prices, or without a carbon intensity.
func (c *Client) RemoveTariff(ctx context.Context, quantity protocol.Quantity) error {
	return change(ctx, c, http.MethodDelete, tariffPath(quantity), noBody{})
}

func tariffPath(quantity protocol.Quantity) string {
	return "/v1/tariff/" + url.PathEscape(string(quantity))
}

// SizeAdvice returns the jobs that ask for too much or too little, those with most energy at stake first.
func (c *Client) SizeAdvice(ctx context.Context) ([]protocol.SizeAdvice, error) {
	return get[[]protocol.SizeAdvice](ctx, c, "/v1/advice", nil)
}
