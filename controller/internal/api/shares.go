package api

import (
	"cmp"
	"maps"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// shareHandler reports each user's fair share and quota.
type shareHandler struct {
	core core.Replica
}

func (h *shareHandler) routes(r *router) {
	route(r, "GET /v1/shares", protocol.RoleViewer, "listing the users' shares", h.listShares)
}

func (h *shareHandler) listShares(c call, _ *struct{}) (*body[[]protocol.UserShare], error) {
	shares, total := []protocol.UserShare{}, 0.0
	err := h.core.Read(c, func(view core.View) {
		st := view.State()
		users := slices.Collect(maps.Keys(st.Shares))
		for _, quota := range st.Settings.Quotas {
			if quota.User != "" && st.Shares[quota.User] == nil {
				users = append(users, quota.User)
			}
		}
		for _, user := range users {
			account := cmp.Or(st.Shares[user], &state.Account{})
			used := float64(account.UsedBy(view.Now().Time, st.Settings.FairShare)) / float64(protocol.Core) / 1000
			total += used
			shares = append(shares, protocol.UserShare{
				User: user, Used: used, Running: account.Tasks, Held: account.Held, Quota: st.Quota(user),
			})
		}
	})
	for i := range shares {
		shares[i].Share = shares[i].Used / cmp.Or(total, 1)
	}
	slices.SortFunc(shares, func(a, b protocol.UserShare) int { return cmp.Compare(a.User, b.User) })
	return answer(shares, err)
}
