package controller

import (
	"context"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/backoff"
	"github.com/heporcloud/hepor/protocol"
)

// upgradeCheckEvery is how often the leader of a cluster in an earlier format asks the others what they can read.
const upgradeCheckEvery = time.Second

// finishUpgrade commits the latest format once every member has said that it reads it. A member that does not answer
// may come back with the earlier release, so the upgrade waits until it answers or is removed.
func (m *membership) finishUpgrade(ctx context.Context) {
	for m.replica.loop.Format(ctx) < state.LatestFormat && backoff.Sleep(ctx, upgradeCheckEvery) {
		m.tryUpgrade(ctx)
	}
}

func (m *membership) tryUpgrade(ctx context.Context) {
	asked := m.replica.access.current().Members
	if slices.ContainsFunc(m.pollMembers(ctx, asked, statusRequest{}), func(member protocol.Member) bool {
		return member.LatestFormat < int(state.LatestFormat)
	}) {
		return
	}
	m.reconfiguring.Lock()
	defer m.reconfiguring.Unlock()
	if slices.Equal(asked, m.replica.access.current().Members) {
		_, _ = m.replica.Do(ctx, "", &state.Upgrade{To: state.LatestFormat}) // the caller looks at the outcome
	}
}
