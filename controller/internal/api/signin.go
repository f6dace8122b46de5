package api

import (
	"cmp"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const sessionsPath = "/v1/dashboard/sessions"

// dashboard is what the routes of the dashboard keep.
type dashboard struct {
	url     string
	board   board
	outlook outlook
}

func (s *Server) routeDashboard(url string) {
	s.dashboard.url = url
	route(s, "POST /v1/dashboard/links", protocol.RoleViewer, "making a sign-in link", s.makeLink)
	route(s, "POST "+sessionsPath, open, "signing in with a link", s.signIn)
	route(s, "GET /v1/dashboard/tiles", protocol.RoleViewer, "reading the tiles of hosts", s.tiles)
	route(s, "GET /v1/dashboard/recent", protocol.RoleViewer, "reading the last hour's power and load", s.recent)
	route(s, "GET /v1/forecast", protocol.RoleViewer, "forecasting power and load", s.forecast)
}

func (s *Server) makeLink(c call, _ *struct{}) (*body[protocol.SignInLink], error) {
	link, err := s.storeToken(c, func(hash string) state.Command {
		return &state.AddLink{Hash: hash, Parent: c.Token.Hash}
	})
	return answer(protocol.SignInLink{Code: link.Secret, Expires: link.Expires, URL: s.dashboard.url}, err)
}

type signInRequest struct {
	Code auth.Secret `json:"code"`
}

func (s *Server) signIn(c call, in *body[signInRequest]) (*body[protocol.Token], error) {
	if in.Body.Code == "" {
		return nil, protocol.Invalid.Errorf("code: give that of a sign-in link")
	}
	link := in.Body.Code.Hash()
	// Anybody may call this route, so a wrong code must not cost an entry in the log.
	var refused error
	err := s.core.Peek(c, func(st *state.State) {
		if wrong := st.Access.CheckLink(link, state.At(0, time.Now())); wrong != nil {
			refused = wrong
		} else {
			token, _ := st.Access.Token(link)
			c.Name = token.User
		}
	})
	if err = cmp.Or(err, refused); err != nil {
		return nil, err
	}
	return answer(s.storeToken(c, func(hash string) state.Command { return &state.SignIn{Link: link, Hash: hash} }))
}
