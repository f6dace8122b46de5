package api

import (
	"cmp"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routePower() {
	route(s, "PUT /v1/hosts/{name}/hold", protocol.RoleUser, "holding or waking a host", s.hold)
	route(s, "DELETE /v1/hosts/{name}/hold", protocol.RoleAdmin, "ending a hold",
		func(c call, in *hostInput) (*struct{}, error) { return s.do(c, &state.Release{Host: in.Name}) })
	route(s, "POST /v1/hosts/{name}/drain", protocol.RoleAdmin, "draining a host", s.drain)
	route(s, "POST /v1/hosts/{name}/resume", protocol.RoleAdmin, "resuming a host",
		func(c call, in *hostInput) (*struct{}, error) { return s.do(c, &state.Resume{Host: in.Name}) })
	route(s, "POST /v1/hosts/{name}/test", protocol.RoleAdmin, "starting a wake test",
		func(c call, in *hostInput) (*struct{}, error) { return s.do(c, &state.StartTest{Host: in.Name}) })
	route(s, "POST /v1/power/wake-all", protocol.RoleAdmin, "waking all hosts", s.wakeAll)
	route(s, "PUT /v1/power/freeze", protocol.RoleAdmin, "freezing power", s.freeze)
	route(s, "DELETE /v1/power/freeze", protocol.RoleAdmin, "ending a freeze",
		func(c call, _ *struct{}) (*struct{}, error) { return s.do(c, &state.Thaw{}) })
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

func (s *Server) hold(c call, in *hostBody[protocol.HoldRequest]) (*struct{}, error) {
	wanted := in.Body
	modest := wanted.Modest || !c.IsAdmin()
	switch {
	case wanted.Goal != protocol.PowerOn && !c.IsAdmin():
		return nil, c.Require(protocol.RoleAdmin, "holding a host off or as it is")
	case wanted.Once && wanted.Goal != protocol.PowerOff:
		return nil, protocol.Invalid.Errorf("once goes only with the goal off")
	case modest && (wanted.Goal != protocol.PowerOn || wanted.For <= 0):
		return nil, protocol.Invalid.Errorf("say for how long the host is to stay on")
	case wanted.For > s.limits.userHold && !c.IsAdmin():
		return nil, protocol.Forbidden.Errorf("only an administrator may keep a host on for more than %v", s.limits.userHold)
	}
	if err := checkCause(wanted.Cause); err != nil {
		return nil, err
	}
	return s.do(c, &state.SetHold{
		Host: in.Name, Goal: wanted.Goal, Cause: cmp.Or(wanted.Cause, "asked for by "+string(c.Name)),
		For: wanted.For, Once: wanted.Once, Unprivileged: modest,
	})
}

func (s *Server) drain(c call, in *hostBody[protocol.Cause]) (*struct{}, error) {
	if err := checkCause(in.Body.Cause); err != nil {
		return nil, err
	}
	return s.do(c, &state.Drain{Host: in.Name, Cause: in.Body.Cause})
}

func (s *Server) wakeAll(c call, in *body[protocol.WakeAllRequest]) (*struct{}, error) {
	if in.Body.For < 0 {
		return nil, protocol.Invalid.Errorf("for_s: cannot be negative")
	}
	return s.do(c, &state.WakeAll{For: in.Body.For})
}

func (s *Server) freeze(c call, in *body[protocol.Cause]) (*struct{}, error) {
	if err := checkCause(in.Body.Cause); err != nil {
		return nil, err
	}
	return s.do(c, &state.SetFreeze{Cause: cmp.Or(in.Body.Cause, "frozen by "+string(c.Name))})
}
