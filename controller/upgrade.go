package controller

import (
	"context"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// upgradeCheckEvery is how often the leader of a cluster in an earlier format asks the others what they can read.
const upgradeCheckEvery = time.Second

// finishUpgrade commits the latest format once every member has said that it reads it. One that does not answer may
// come back with the earlier release, so it holds the upgrade up until it does, or is removed.
func (n *node) finishUpgrade(ctx context.Context) {
	for n.loop.Format(ctx) < state.LatestFormat && pause(ctx, upgradeCheckEvery) {
		n.tryUpgrade(ctx)
	}
}

func (n *node) tryUpgrade(ctx context.Context) {
	asked := n.roster.current().Members
	if slices.ContainsFunc(n.survey(ctx, asked, statusRequest{}), func(m protocol.Member) bool {
		return m.LatestFormat < int(state.LatestFormat)
	}) {
		return
	}
	n.reconfiguring.Lock()
	defer n.reconfiguring.Unlock()
	if slices.Equal(asked, n.roster.current().Members) {
		_, _ = n.Do(ctx, "", &state.Upgrade{To: state.LatestFormat}) // the caller looks at the outcome
	}
}
