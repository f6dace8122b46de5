package controller

import (
	"context"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/protocol"
)

// allocation answers a SpecRequest for the Allocation of an attempt on the host.
func (t *term) allocation(ctx context.Context, host protocol.HostName, id protocol.AttemptID) protocol.SpecReply {
	// An agent that asks has been given the job, so an attempt that is missing has been given up, and will be killed.
	reply := protocol.SpecReply{Error: protocol.Unavailable.Errorf("%s has no attempt %d", host, id)}
	err := t.Read(ctx, func(v core.View) {
		h := v.State().Host(host)
		if h == nil || h.Attempt(id) == nil {
			return
		}
		allocation, first := v.State().Allocation(h.Attempt(id))
		if h.Attempt(id).Job().Spec.Slurm != nil {
			allocation.Key = t.node.key.StepKey(first)
		}
		reply = protocol.SpecReply{Allocation: &allocation}
	})
	if err != nil {
		return protocol.SpecReply{Error: onTheWire(err)}
	}
	return reply
}
