package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// powerHandler takes manual control of hosts' power: holds, drains, wake tests and freezes.
type powerHandler struct {
	core   core.Replica
	limits *limits
}

func (h *powerHandler) routes(r *router) {
	route(r, "PUT /v1/hosts/{name}/hold", protocol.RoleUser, "holding or waking a host", h.hold)
	route(r, "DELETE /v1/hosts/{name}/hold", protocol.RoleAdmin, "ending a hold",
		func(c call, in *hostInput) (*struct{}, error) {
			return commit(c, h.core, &state.Release{Host: in.Name})
		})
	route(r, "POST /v1/hosts/{name}/drain", protocol.RoleAdmin, "draining a host", h.drain)
	route(r, "POST /v1/hosts/{name}/resume", protocol.RoleAdmin, "resuming a host",
		func(c call, in *hostInput) (*struct{}, error) { return commit(c, h.core, &state.Resume{Host: in.Name}) })
	route(r, "POST /v1/hosts/{name}/test", protocol.RoleAdmin, "starting a wake test",
		func(c call, in *hostInput) (*struct{}, error) {
			return commit(c, h.core, &state.StartTest{Host: in.Name})
		})
	route(r, "POST /v1/power/wake-all", protocol.RoleAdmin, "waking all hosts", h.wakeAll)
	route(r, "PUT /v1/power/freeze", protocol.RoleAdmin, "freezing power", h.freeze)
	route(r, "DELETE /v1/power/freeze", protocol.RoleAdmin, "ending a freeze",
		func(c call, _ *struct{}) (*struct{}, error) { return commit(c, h.core, &state.Thaw{}) })
}

type hostBody[T any] struct {
	Name protocol.HostName `path:"name"`
	Body T
}

func checkCause(cause string) error {
	if len(cause) > maxCauseBytes {
		return protocol.Invalid.Errorf("the cause is over the limit of %d bytes", maxCauseBytes)
	}
	return nil
}

func (h *powerHandler) hold(c call, in *hostBody[protocol.HoldRequest]) (*struct{}, error) {
	wanted := in.Body
	limited := wanted.Modest || !c.IsAdmin()
	switch {
	case wanted.Goal != protocol.PowerOn && !c.IsAdmin():
		return nil, c.Require(protocol.RoleAdmin, "holding a host off or as it is")
	case wanted.Once && wanted.Goal != protocol.PowerOff:
		return nil, protocol.Invalid.Errorf("once goes only with the goal off")
	case limited && (wanted.Goal != protocol.PowerOn || wanted.For <= 0):
		return nil, protocol.Invalid.Errorf("say for how long the host is to stay on")
	case wanted.For > h.limits.userHold && !c.IsAdmin():
		return nil, protocol.Forbidden.Errorf("only an administrator may keep a host on for more than %v", h.limits.userHold)
	}
	if err := checkCause(wanted.Cause); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.SetHold{
		Host: in.Name, Goal: wanted.Goal, Cause: cmp.Or(wanted.Cause, "asked for by "+string(c.Name)),
		For: wanted.For, Once: wanted.Once, Unprivileged: limited,
	})
}

func (h *powerHandler) drain(c call, in *hostBody[protocol.Cause]) (*struct{}, error) {
	if err := checkCause(in.Body.Cause); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.Drain{Host: in.Name, Cause: in.Body.Cause})
}

func (h *powerHandler) wakeAll(c call, in *body[protocol.WakeAllRequest]) (*struct{}, error) {
	if in.Body.For < 0 {
		return nil, protocol.Invalid.Errorf("for_s: cannot be negative")
	}
	return commit(c, h.core, &state.WakeAll{For: in.Body.For})
}

func (h *powerHandler) freeze(c call, in *body[protocol.Cause]) (*struct{}, error) {
	if err := checkCause(in.Body.Cause); err != nil {
		return nil, err
	}
	return commit(c, h.core, &state.SetFreeze{Cause: cmp.Or(in.Body.Cause, "frozen by "+string(c.Name))})
}
