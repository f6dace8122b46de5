package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/heporcloud/hepor/protocol"
)

func userPath(name protocol.UserName) string { return "/v1/users/" + url.PathEscape(string(name)) }

// Me returns the user whose token the client holds.
func (c *Client) Me(ctx context.Context) (protocol.User, error) {
	return get[protocol.User](ctx, c, "/v1/me", nil)
}

// Users returns all users, by name.
func (c *Client) Users(ctx context.Context) ([]protocol.User, error) {
	return get[[]protocol.User](ctx, c, "/v1/users", nil)
}

// AddUser adds a user, who has no token yet.
func (c *Client) AddUser(ctx context.Context, user protocol.User) error {
	return change(ctx, c, http.MethodPost, "/v1/users", user)
}

// SetUser replaces what is stored about a user.
func (c *Client) SetUser(ctx context.Context, user protocol.User) error {
	return change(ctx, c, http.MethodPut, userPath(user.Name), user)
}

// RemoveUser forgets a user and their tokens.
func (c *Client) RemoveUser(ctx context.Context, name protocol.UserName) error {
	return change(ctx, c, http.MethodDelete, userPath(name), noBody{})
}

// GroupRoles returns the roles that Unix groups give at login.
func (c *Client) GroupRoles(ctx context.Context) ([]protocol.GroupRole, error) {
	return get[[]protocol.GroupRole](ctx, c, "/v1/groups", nil)
}

// SetGroupRole sets the role of a Unix group, or with no role removes it.
func (c *Client) SetGroupRole(ctx context.Context, rule protocol.GroupRole) error {
	return change(ctx, c, http.MethodPost, "/v1/groups", rule)
}

// Tokens describes the caller's tokens, or to an administrator all of them.
func (c *Client) Tokens(ctx context.Context) ([]protocol.Token, error) {
	return get[[]protocol.Token](ctx, c, "/v1/tokens", nil)
}

// CreateToken makes a token. Its Secret cannot be had again. That of a join token is a protocol.JoinToken as text.
func (c *Client) CreateToken(ctx context.Context, wanted protocol.TokenRequest) (protocol.Token, error) {
	return send[protocol.Token](ctx, c, http.MethodPost, "/v1/tokens", wanted)
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, id protocol.TokenID) error {
	return change(ctx, c, http.MethodDelete, "/v1/tokens/"+url.PathEscape(string(id)), noBody{})
}

// SignInLink makes a link that signs one browser in to the dashboard as the client's user.
func (c *Client) SignInLink(ctx context.Context) (protocol.SignInLink, error) {
	return send[protocol.SignInLink](ctx, c, http.MethodPost, "/v1/dashboard/links", noBody{})
}
