package api

import (
	"cmp"
	"fmt"

	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const maxPasswordBytes = 1024

// hostHandler lists, configures and removes hosts.
type hostHandler struct {
	core core.Core
}

func (h *hostHandler) routes(r *router) {
	route(r, "GET /v1/hosts", protocol.RoleViewer, "listing hosts", h.listHosts)
	route(r, "GET /v1/hosts/{name}", protocol.RoleViewer, "reading or watching a host", h.watchHost)
	route(r, "POST /v1/hosts", protocol.RoleAdmin, "configuring hosts", h.configure)
	route(r, "POST /v1/hosts/{name}/fit", protocol.RoleAdmin, "fitting a host's power curve", h.fit)
	route(r, "DELETE /v1/hosts/{name}", protocol.RoleAdmin, "removing a host",
		func(c call, in *hostInput) (*struct{}, error) { return commit(c, h.core, &state.Remove{Host: in.Name}) })
	route(r, "POST /v1/hosts/{name}/confirm-dead", protocol.RoleAdmin, "confirming that a host is dead",
		func(c call, in *hostInput) (*struct{}, error) {
			return commit(c, h.core, &state.Lose{Host: in.Name, Cause: string(c.Name) + " confirmed that the host is dead"})
		})
}

type hostInput struct {
	Name protocol.HostName `path:"name"`
}

func noSuchHost(name protocol.HostName) error {
	return protocol.NotFound.Errorf(`there is no host %.64q; "hepor hosts" lists them`, name)
}

func peekHost(c call, replica core.Replica, name protocol.HostName, peek func(*state.Host)) error {
	missing := noSuchHost(name)
	err := replica.Peek(c, func(st *state.State) {
		if host := st.Host(name); host != nil {
			missing = nil
			peek(host)
		}
	})
	return cmp.Or(err, missing)
}

func (h *hostHandler) listHosts(c call, _ *struct{}) (*body[[]protocol.Host], error) {
	hosts := []protocol.Host{}
	err := eachHost(c, h.core, func(host *state.Host, view core.View) { hosts = append(hosts, showHost(c, host, view)) })
	return answer(hosts, err)
}

type watchHostInput struct {
	Name protocol.HostName `path:"name"`
	Seen string            `query:"seen" doc:"With wait_s: answer as soon as the host's revision is another."`
	LongPoll
}

func (h *hostHandler) watchHost(c call, in *watchHostInput) (*body[protocol.Host], error) {
	err := await(c, h.core, in.timeout(), func() (changed bool, err error) {
		err = peekHost(c, h.core, in.Name, func(host *state.Host) { changed = revision(host) != in.Seen })
		return changed, err
	})
	if err != nil {
		return nil, err
	}
	var shown protocol.Host
	missing := noSuchHost(in.Name)
	err = h.core.Read(c, func(view core.View) {
		if host := view.State().Host(in.Name); host != nil {
			shown, missing = showHost(c, host, view), nil
		}
	})
	return answer(shown, cmp.Or(err, missing))
}

func (h *hostHandler) configure(c call, in *body[[]protocol.HostSetup]) (*struct{}, error) {
	if err := h.mayTrustHosts(c, in.Body); err != nil {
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
		if err := cmp.Or(setup.Config.Validate(), h.core.CheckControl(setup.Config.Control)); err != nil {
			return nil, protocol.Invalid.Errorf("%s: %v", setup.Name, err)
		}
		one := state.Configure{Host: setup.Name, Config: setup.Config}
		if setup.Password != "" {
			one.SealedPassword = h.core.Key().SealPassword(setup.Password)
		}
		command.Hosts, named[setup.Name] = append(command.Hosts, one), true
	}
	return commit(c, h.core, command)
}

func (h *hostHandler) fit(c call, in *hostInput) (*body[protocol.CurveFit], error) {
	fit, err := h.core.Fit(c, in.Name)
	if err == nil {
		_, err = commit(c, h.core, &state.Note{
			Kind: protocol.EventAudit, Code: protocol.EventHostCalibrated, Host: in.Name,
			Message: fmt.Sprintf("fitted the curve of %s to %d readings", in.Name, fit.Readings),
		})
	}
	return answer(protocol.CurveFit{Watts: fit.Curve, Readings: fit.Readings}, err)
}

// mayTrustHosts refuses host settings that give lasting access to an administrator whose role comes from a group. A
// login host says who is an administrator, and a readiness script runs as root.
func (h *hostHandler) mayTrustHosts(c call, setups []protocol.HostSetup) error {
	var refused error
	err := h.core.Peek(c, func(st *state.State) {
		for i := range setups {
			var old protocol.HostConfig
			if host := st.Host(setups[i].Name); host != nil {
				old = host.Config
			}
			switch next := &setups[i].Config; {
			case next.Login && !old.Login:
				refused = c.RequireLasting("making a login host")
			case next.Readiness.Script != "" && next.Readiness.Script != old.Readiness.Script:
				refused = c.RequireLasting("setting a health script")
			}
		}
	})
	return cmp.Or(err, refused)
}
