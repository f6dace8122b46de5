package api

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const sessionsPath = "/v1/dashboard/sessions"

// signInHandler makes single-use links, and exchanges them for browser sessions.
type signInHandler struct {
	core         core.Replica
	dashboardURL string
}

func (h *signInHandler) routes(r *router) {
	route(r, "POST /v1/dashboard/links", protocol.RoleViewer, "making a sign-in link", h.makeLink)
	route(r, "POST "+sessionsPath, open, "signing in with a link", h.signIn)
}

func (h *signInHandler) makeLink(c call, _ *struct{}) (*body[protocol.SignInLink], error) {
	link, err := storeToken(c, h.core, func(hash string) state.Command {
		return &state.AddLink{Hash: hash, Parent: c.Token.Hash}
	})
	return answer(protocol.SignInLink{Code: link.Secret, Expires: link.Expires, URL: h.dashboardURL}, err)
}

type signInRequest struct {
	Code auth.Secret `json:"code"`
}

func (h *signInHandler) signIn(c call, in *body[signInRequest]) (*body[protocol.Token], error) {
	if in.Body.Code == "" {
		return nil, protocol.Invalid.Errorf("code: give that of a sign-in link")
	}
	link := in.Body.Code.Hash()
	// Anybody may call this route, so a wrong code must not cost an entry in the log.
	var refused error
	err := h.core.Peek(c, func(st *state.State) {
		if wrong := st.Access.CheckLink(link, state.At(0, time.Now())); wrong != nil {
			refused = wrong
		} else {
			token, _ := st.Access.Token(link)
			c.Name = token.User
		}
	})
	err = cmp.Or(err, refused)
	if err != nil {
		return nil, err
	}
	return answer(storeToken(c, h.core, func(hash string) state.Command { return &state.SignIn{Link: link, Hash: hash} }))
}
