package api

import (
	"cmp"
	"context"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const (
	loginLifetime   = protocol.Duration(30 * 24 * time.Hour)
	maxMachineBytes = 256
)

func (s *Server) routeAgents() {
	route(s, "POST "+protocol.JoinPath, open, "enrolling a host", s.join)
	route(s, "POST "+protocol.RenewPath, open, "renewing a host's certificate", s.renew)
}

func (s *Server) certify(request *protocol.JoinRequest) (protocol.Credentials, state.Identity, error) {
	if err := request.Host.Validate(); err != nil {
		return protocol.Credentials{}, state.Identity{}, err
	}
	if request.Machine == "" || len(request.Machine) > maxMachineBytes {
		return protocol.Credentials{}, state.Identity{},
			protocol.Invalid.Errorf("machine: give an identity of 1 to %d bytes", maxMachineBytes)
	}
	certificate, key, err := s.core.SignAgent(request.Host, request.CSR)
	return protocol.Credentials{Certificate: certificate, CA: s.core.CA()},
		state.Identity{Key: key, Machine: request.Machine}, err
}

func (s *Server) join(c call, in *body[protocol.JoinRequest]) (*body[protocol.Credentials], error) {
	var refused error
	var controllers []protocol.Endpoints
	err := s.core.Read(c, func(view core.View) {
		refused = auth.Admit(&view.State().Access, auth.Secret(in.Body.Secret), time.Now())
		controllers = view.State().Cluster.Endpoints()
	})
	if err = cmp.Or(err, refused); err != nil {
		return nil, err
	}
	if err := s.rates.take("joining", &s.limits); err != nil {
		return nil, err
	}
	credentials, identity, err := s.certify(&in.Body)
	if err == nil {
		_, err = s.core.Do(c, "", &state.Enrol{Host: in.Body.Host, Identity: identity})
	}
	credentials.Controllers = controllers
	return answer(credentials, err)
}

func (s *Server) renew(c call, in *body[protocol.JoinRequest]) (*body[protocol.Credentials], error) {
	name := in.Body.Host
	var enrolled state.Identity
	var controllers []protocol.Endpoints
	err := s.core.Read(c, func(view core.View) {
		if host := view.State().Host(name); host != nil && host.Identity != nil {
			enrolled, controllers = *host.Identity, view.State().Cluster.Endpoints()
		}
	})
	if err != nil {
		return nil, err
	}
	unknown := protocol.Unauthenticated.Errorf("no host %.64q is enrolled with this key; join again with a token", name)
	if enrolled.Key == "" {
		return nil, unknown
	}
	credentials, identity, err := s.certify(&in.Body)
	switch {
	case err != nil:
		return nil, err
	case identity.Key != enrolled.Key:
		return nil, unknown
	case identity.Machine != enrolled.Machine:
		s.log.Warn("refused a host's key from another machine", "host", name, "machine", identity.Machine)
		return nil, protocol.Conflict.Errorf("the key of %s was enrolled on another machine, so this disk is a clone or has "+
			`been moved; join under another name, or first free this one with "hepor host remove %s"`, name, name)
	}
	credentials.Controllers = controllers
	return answer(credentials, s.rates.take("the host "+string(name), &s.limits))
}

// Login answers wire.TopicLogin on the leader. The bus has established which host is asking, and nothing else.
func (s *Server) Login(ctx context.Context, host protocol.HostName, who wire.LoginRequest) wire.LoginReply {
	reply, err := s.logIn(ctx, host, who)
	if err != nil {
		return wire.LoginReply{Error: (*protocol.Error)(s.refusal(err))}
	}
	return reply
}

func (s *Server) logIn(ctx context.Context, host protocol.HostName, who wire.LoginRequest,
) (reply wire.LoginReply, err error) {
	secret := auth.NewSecret()
	login := &state.LogIn{Host: host, Who: who, Hash: secret.Hash(), Lifetime: loginLifetime}
	var refused *protocol.Error
	if err := s.peekForLoginHost(ctx, host, func(st *state.State) { refused = login.Check(st) }); err != nil {
		return reply, err
	} else if refused != nil {
		return reply, refused
	}
	if _, err := s.core.Do(ctx, protocol.UserName(who.Account), login); err != nil {
		return reply, err
	}
	var token state.Token
	err = s.core.Peek(ctx, func(st *state.State) {
		token, _ = st.Access.Token(secret.Hash())
		reply.Controllers = st.Cluster.Endpoints()
	})
	if err == nil && token.User == "" {
		err = protocol.Forbidden.Errorf("%s may not use this cluster; ask an administrator", who.Account)
	}
	reply.User, reply.Token, reply.CA = token.User, string(secret), s.core.CA()
	return reply, err
}
