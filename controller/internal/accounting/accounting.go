// Package accounting turns the energy counters in the state and in history into reports, usage over time, savings and
// receipts.
//
// It only reads. It knows nothing of HTTP or of who may see a figure, and nothing here feeds back into the engine.
package accounting

import (
	"cmp"
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// Cluster gives a consistent view of the live state, as core.Replica does.
type Cluster interface {
	Read(ctx context.Context, read func(core.View)) error
}

// Reporter answers the questions that span both history and the live state. History lags by up to one core.SumPeriod,
// because hosts are settled that often, so a period that reaches the present is completed with estimates.
type Reporter struct {
	Cluster Cluster
	History core.Accounts
}

// The periods that a query covers if it gives no start.
const (
	defaultReportPeriod = 30 * 24 * time.Hour
	defaultUsagePeriod  = 24 * time.Hour
)

// periodOf fills in a period's defaults. One that reaches the present has no end.
func periodOf(from, until time.Time, defaultLength time.Duration) (core.Period, error) {
	if !until.Before(time.Now()) {
		until = time.Time{}
	}
	end := cmp.Or(until, time.Now())
	from = cmp.Or(from, end.Add(-defaultLength))
	if epoch := time.Unix(0, 0); from.Before(epoch) { // history has nothing earlier
		from = epoch
	}
	if !from.Before(end) {
		return core.Period{}, protocol.Invalid.Errorf("the period must start before it ends, and in the past; it starts "+
			"at %s", from.UTC().Format(time.RFC3339))
	}
	return core.Period{From: from.UTC(), Until: until.UTC()}, nil
}
