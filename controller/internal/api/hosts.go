package api

import (
	"cmp"
	"fmt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const maxPasswordBytes = 1024

func (s *Server) routeHosts() {
	route(s, "GET /v1/hosts", protocol.RoleViewer, "listing hosts", s.listHosts)
	route(s, "GET /v1/hosts/{name}", protocol.RoleViewer, "reading or watching a host", s.watchHost)
	route(s, "POST /v1/hosts", protocol.RoleAdmin, "configuring hosts", s.configure)
	route(s, "POST /v1/hosts/{name}/fit", protocol.RoleAdmin, "fitting a host's power curve", s.fit)
	route(s, "DELETE /v1/hosts/{name}", protocol.RoleAdmin, "removing a host",
		func(c call, in *hostInput) (*struct{}, error) { return s.do(c, &state.Remove{Host: in.Name}) })
	route(s, "POST /v1/hosts/{name}/confirm-dead", protocol.RoleAdmin, "confirming that a host is dead",
		func(c call, in *hostInput) (*struct{}, error) {
			return s.do(c, &state.Lose{Host: in.Name, Cause: string(c.Name) + " confirmed that the host is dead"})
		})
}

type hostInput struct {
	Name protocol.HostName `path:"name"`
}

func noSuchHost(name protocol.HostName) error {
	return protocol.NotFound.Errorf(`there is no host %.64q; "hepor hosts" lists them`, name)
}

func (s *Server) peekHost(c call, name protocol.HostName, peek func(*state.Host)) error {
	missing := noSuchHost(name)
	err := s.core.Peek(c, func(st *state.State) {
		if host := st.Host(name); host != nil {
			missing = nil
			peek(host)
		}
	})
	return cmp.Or(err, missing)
}

func (s *Server) listHosts(c call, _ *struct{}) (*body[[]protocol.Host], error) {
	hosts := []protocol.Host{}
	err := eachHost(c, s.core, func(host *state.Host, view core.View) { hosts = append(hosts, showHost(c, host, view)) })
	return answer(hosts, err)
}

type watchHostInput struct {
	Name protocol.HostName `path:"name"`
	Seen string            `query:"seen" doc:"With wait_s: answer as soon as the host's revision is another."`
	LongPoll
}

func (s *Server) watchHost(c call, in *watchHostInput) (*body[protocol.Host], error) {
	err := s.await(c, in.patience(), func() (changed bool, err error) {
		err = s.peekHost(c, in.Name, func(host *state.Host) { changed = revision(host) != in.Seen })
		return changed, err
	})
	if err != nil {
		return nil, err
	}
	var shown protocol.Host
	missing := noSuchHost(in.Name)
	err = s.core.Read(c, func(view core.View) {
		if host := view.State().Host(in.Name); host != nil {
			shown, missing = showHost(c, host, view), nil
		}
	})
	return answer(shown, cmp.Or(err, missing))
}

func (s *Server) configure(c call, in *body[[]protocol.HostSetup]) (*struct{}, error) {
	if err := s.mayTrustHosts(c, in.Body); err != nil {
		return nil, err
	}
	command, named := &state.Import{}, map[protocol.HostName]bool{}
	for _, setup := range in.Body {
		if err := setup.Name.Validate(); err != nil {
			return nil, err
		}
		if named[setup.Name] {
			return nil, protocol.Invalid.Errorf("%s is listed twice", setup.Name)
		}
		if len(setup.Password) > maxPasswordBytes {
			return nil, protocol.Invalid.Errorf("%s: the password is over the limit of %d bytes", setup.Name, maxPasswordBytes)
		}
		if err := setup.Config.CheckLimits(); err != nil {
			return nil, fmt.Errorf("%s: %w", setup.Name, err)
		}
		if err := cmp.Or(setup.Config.Validate(), s.core.CheckControl(setup.Config.Control)); err != nil {
			return nil, protocol.Invalid.Errorf("%s: %v", setup.Name, err)
		}
		one := state.Configure{Host: setup.Name, Config: setup.Config}
		if setup.Password != "" {
			one.SealedPassword = s.core.Key().SealPassword(setup.Password)
		}
		command.Hosts, named[setup.Name] = append(command.Hosts, one), true
	}
	return s.do(c, command)
}

func (s *Server) fit(c call, in *hostInput) (*body[protocol.CurveFit], error) {
	fit, err := s.core.Fit(c, in.Name)
	if err == nil {
		_, err = s.do(c, &state.Note{
			Kind: protocol.EventAudit, Host: in.Name,
			Message: fmt.Sprintf("fitted the curve of %s to %d readings", in.Name, fit.Readings),
		})
	}
	return answer(protocol.CurveFit{Watts: fit.Curve, Readings: fit.Readings}, err)
}
