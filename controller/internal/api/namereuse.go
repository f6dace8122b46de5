package api

import (
	"context"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// checkNameReuse refuses a new user under a name that owns jobs, for as long as the cluster is in Format1. Users have
// no IDs there, so the new one would own those jobs for good.
func checkNameReuse(ctx context.Context, cluster core.Core, name protocol.UserName) error {
	atRisk, owns := false, false
	err := cluster.Peek(ctx, func(st *state.State) {
		_, known := st.Access.User(name)
		atRisk = st.Format() == state.Format1 && !known && name != ""
		for _, job := range st.Jobs {
			if !atRisk || owns {
				break
			}
			owns = job.Owner == name
		}
	})
	if err != nil || !atRisk {
		return err
	}
	ended, err := cluster.Jobs(core.JobQuery{Owner: name, Limit: 1})
	if err != nil || !owns && len(ended) == 0 {
		return err
	}
	return protocol.Conflict.Errorf("an earlier user named %s has left jobs; the name can be used again once every "+
		"controller is upgraded", name)
}
