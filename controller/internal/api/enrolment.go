package api

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const maxMachineBytes = 256

// enrolmentHandler signs the certificates of agents that join, and renews them.
type enrolmentHandler struct {
	core  core.Core
	rates *callerRates
	log   *slog.Logger
}

func (h *enrolmentHandler) routes(r *router) {
	route(r, "POST "+protocol.JoinPath, open, "enrolling a host", h.join)
	route(r, "POST "+protocol.RenewPath, open, "renewing a host's certificate", h.renew)
}

func (h *enrolmentHandler) sign(request *protocol.JoinRequest) (protocol.Credentials, state.Identity, error) {
	if err := request.Host.Validate(); err != nil {
		return protocol.Credentials{}, state.Identity{}, err
	}
	if request.Machine == "" || len(request.Machine) > maxMachineBytes {
		return protocol.Credentials{}, state.Identity{},
			protocol.Invalid.Errorf("machine: give an identity of 1 to %d bytes", maxMachineBytes)
	}
	certificate, key, err := h.core.SignAgent(request.Host, request.CSR)
	return protocol.Credentials{Certificate: certificate, CA: h.core.CA()},
		state.Identity{Key: key, Machine: request.Machine}, err
}

func (h *enrolmentHandler) join(c call, in *body[protocol.JoinRequest]) (*body[protocol.Credentials], error) {
	var refused error
	var controllers []protocol.Endpoints
	err := h.core.Read(c, func(view core.View) {
		refused = auth.Admit(&view.State().Access, auth.Secret(in.Body.Secret), time.Now())
		controllers = view.State().Cluster.Endpoints()
	})
	err = cmp.Or(err, refused)
	if err != nil {
		return nil, err
	}
	if err := h.rates.take("joining"); err != nil {
		return nil, err
	}
	credentials, identity, err := h.sign(&in.Body)
	if err == nil {
		_, err = h.core.Do(c, "", &state.Enrol{Host: in.Body.Host, Identity: identity})
	}
	credentials.Controllers = controllers
	return answer(credentials, err)
}

func (h *enrolmentHandler) renew(c call, in *body[protocol.JoinRequest]) (*body[protocol.Credentials], error) {
	name := in.Body.Host
	var enrolled state.Identity
	var controllers []protocol.Endpoints
	err := h.core.Read(c, func(view core.View) {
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
	credentials, identity, err := h.sign(&in.Body)
	switch {
	case err != nil:
		return nil, err
	case identity.Key != enrolled.Key:
		return nil, unknown
	case identity.Machine != enrolled.Machine:
		h.log.Warn("refused a host's key from another machine", "host", name, "machine", identity.Machine)
		return nil, protocol.Conflict.Errorf("the key of %s was enrolled on another machine, so this disk is a clone or has "+
			`been moved; join under another name, or first free this one with "hepor host remove %s"`, name, name)
	}
	credentials.Controllers = controllers
	return answer(credentials, h.rates.take("the host "+string(name)))
}
