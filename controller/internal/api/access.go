package api

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

func (s *Server) routeAccess() {
	s.routeUsers()
	route(s, "GET /v1/tokens", protocol.RoleViewer, "listing tokens", s.listTokens)
	route(s, "POST /v1/tokens", protocol.RoleViewer, "making a token", s.createToken)
	route(s, "DELETE /v1/tokens/{id}", protocol.RoleViewer, "revoking a token", s.revokeToken)
}

// FirstToken returns a new token for the first administrator, whom it adds. It needs the leader.
func (s *Server) FirstToken(ctx context.Context) (string, error) {
	secret := auth.NewSecret()
	var commands []state.Command
	if err := s.core.Peek(ctx, func(st *state.State) { commands = auth.AdminCommands(&st.Access, secret) }); err != nil {
		return "", err
	}
	for _, command := range commands {
		if _, err := s.core.Do(ctx, "", command); err != nil {
			return "", err
		}
	}
	return string(secret), nil
}

func showToken(token *state.Token) protocol.Token {
	return protocol.Token{
		ID: token.ID(), User: token.User, Label: token.Label, Join: token.Join,
		Created: wall(token.Created), Expires: wall(token.Expires),
	}
}

func (s *Server) listTokens(c call, _ *struct{}) (*body[[]protocol.Token], error) {
	tokens, now := []protocol.Token{}, state.At(0, time.Now())
	err := s.core.Peek(c, func(st *state.State) {
		for _, token := range st.Access.Tokens {
			theirs := c.IsAdmin() || token.User == c.Name // a user's tokens go with the user
			if theirs && !token.Expired(now) && !token.Link && st.Access.ParentValid(&token, now) {
				tokens = append(tokens, showToken(&token))
			}
		}
	})
	slices.SortStableFunc(tokens, func(a, b protocol.Token) int { return a.Created.Compare(b.Created) })
	return answer(tokens, err)
}

// storeToken commits a command that makes the token of a new secret, and returns that token.
func (s *Server) storeToken(c call, command func(hash string) state.Command) (protocol.Token, error) {
	secret := auth.NewSecret()
	if _, err := s.do(c, command(secret.Hash())); err != nil {
		return protocol.Token{}, err
	}
	stored, found := state.Token{}, false
	if err := s.core.Peek(c, func(st *state.State) { stored, found = st.Access.Token(secret.Hash()) }); err != nil {
		return protocol.Token{}, err
	} else if !found {
		return protocol.Token{}, protocol.Conflict.Errorf("the token ended as soon as it was made")
	}
	token := showToken(&stored)
	token.Secret = string(secret)
	return token, nil
}

func (s *Server) createToken(c call, in *body[protocol.TokenRequest]) (*body[protocol.Token], error) {
	wanted := in.Body
	add := state.AddToken{
		User: cmp.Or(wanted.User, c.Name), Label: wanted.Label, Join: wanted.Join, Lifetime: wanted.Lifetime,
	}
	if c.Token.Parent != "" { // what it made would outlast signing out
		return nil, protocol.Forbidden.Errorf(`a browser's session cannot make a token; run "hepor token create"`)
	}
	if add.Join || add.User != c.Name {
		if err := c.RequireLasting("making a join token, or a token for another user,"); err != nil {
			return nil, err
		}
	}
	if add.Join && add.User != c.Name {
		return nil, protocol.Invalid.Errorf("a join token is its maker's; name no user")
	}
	// Otherwise a token with an end could be renewed for ever.
	if expires := c.Token.Expires; add.User == c.Name && !expires.IsZero() {
		if left := max(protocol.Duration(time.Until(expires.Wall())), 1); add.Lifetime == 0 || add.Lifetime > left {
			add.Lifetime = left
		}
	}
	token, err := s.storeToken(c, func(hash string) state.Command {
		add.Hash = hash
		return new(add)
	})
	if add.Join {
		token.Secret = protocol.JoinToken{CA: s.core.Fingerprint(), Secret: token.Secret}.String()
	}
	return answer(token, err)
}

type tokenInput struct {
	ID protocol.TokenID `path:"id"`
}

func (s *Server) revokeToken(c call, in *tokenInput) (*struct{}, error) {
	revoke := &state.RevokeToken{ID: in.ID}
	if !c.IsAdmin() {
		revoke.Owner = c.Name
	}
	return s.do(c, revoke)
}
