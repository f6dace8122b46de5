package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/auth"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// tokenHandler makes, lists and revokes tokens.
type tokenHandler struct {
	core core.Core
}

func (h *tokenHandler) routes(r *router) {
	route(r, "GET /v1/tokens", protocol.RoleViewer, "listing tokens", h.listTokens)
	route(r, "POST /v1/tokens", protocol.RoleViewer, "making a token", h.createToken)
	route(r, "DELETE /v1/tokens/{id}", protocol.RoleViewer, "revoking a token", h.revokeToken)
}

func showToken(token *state.Token) protocol.Token {
	return protocol.Token{
		ID: token.ID(), User: token.User, Label: token.Label, Join: token.Join,
		Created: wall(token.Created), Expires: wall(token.Expires),
	}
}

func (h *tokenHandler) listTokens(c call, _ *struct{}) (*body[[]protocol.Token], error) {
	tokens, now := []protocol.Token{}, state.At(0, time.Now())
	err := h.core.Peek(c, func(st *state.State) {
		for _, token := range st.Access.Tokens {
			theirs := c.IsAdmin() || token.User == c.Name // removing a user removes their tokens
			if theirs && !token.Expired(now) && !token.Link && st.Access.ParentValid(&token, now) {
				tokens = append(tokens, showToken(&token))
			}
		}
	})
	slices.SortStableFunc(tokens, func(a, b protocol.Token) int { return a.Created.Compare(b.Created) })
	return answer(tokens, err)
}

func (h *tokenHandler) createToken(c call, in *body[protocol.TokenRequest]) (*body[protocol.Token], error) {
	wanted := in.Body
	add := state.AddToken{
		User: cmp.Or(wanted.User, c.Name), Label: wanted.Label, Join: wanted.Join, Lifetime: wanted.Lifetime,
	}
	if c.Token.Parent != "" { // the new token would outlast signing out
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
	// A token that expires must not make one that lasts longer, or it could be renewed for ever.
	if expires := c.Token.Expires; add.User == c.Name && !expires.IsZero() {
		if left := max(protocol.Duration(time.Until(expires.Wall())), 1); add.Lifetime == 0 || add.Lifetime > left {
			add.Lifetime = left
		}
	}
	token, err := storeToken(c, h.core, func(hash string) state.Command {
		add.Hash = hash
		return new(add)
	})
	if add.Join {
		token.Secret = protocol.JoinToken{CA: h.core.Fingerprint(), Secret: token.Secret}.String()
	}
	return answer(token, err)
}

type tokenInput struct {
	ID protocol.TokenID `path:"id"`
}

func (h *tokenHandler) revokeToken(c call, in *tokenInput) (*struct{}, error) {
	revoke := &state.RevokeToken{ID: in.ID}
	if !c.IsAdmin() {
		revoke.Owner = c.Name
	}
	return commit(c, h.core, revoke)
}

// storeToken makes a secret, commits the command that stores its hash, and returns the token with the secret.
func storeToken(c call, replica core.Replica, command func(hash string) state.Command) (protocol.Token, error) {
	secret := auth.NewSecret()
	if _, err := commit(c, replica, command(secret.Hash())); err != nil {
		return protocol.Token{}, err
	}
	stored, found := state.Token{}, false
	if err := replica.Peek(c, func(st *state.State) { stored, found = st.Access.Token(secret.Hash()) }); err != nil {
		return protocol.Token{}, err
	} else if !found {
		return protocol.Token{}, protocol.Conflict.Errorf("the token ended as soon as it was made")
	}
	token := showToken(&stored)
	token.Secret = string(secret)
	return token, nil
}
