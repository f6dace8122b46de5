package api

import (
	"cmp"
	"slices"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// sizingHandler reports which kinds of job ask for too much or too little.
type sizingHandler struct {
	core core.Replica
}

func (h *sizingHandler) routes(r *router) {
	route(r, "GET /v1/advice", protocol.RoleViewer, "listing who asks for too much or too little", h.sizeAdvice)
}

func (h *sizingHandler) sizeAdvice(c call, _ *struct{}) (*body[[]protocol.SizeAdvice], error) {
	all := []protocol.SizeAdvice{}
	err := h.core.Read(c, func(view core.View) {
		for _, kind := range view.State().Sizes.Kinds {
			if advice := kind.Advice(); advice.Verdict != "" {
				all = append(all, advice)
			}
		}
	})
	slices.SortFunc(all, func(a, b protocol.SizeAdvice) int {
		return cmp.Or(cmp.Compare(b.AtStake, a.AtStake), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Name, b.Name))
	})
	return answer(all, err)
}
