// Package auth makes tokens, identifies their holders and checks their roles.
//
// A secret leaves this package once, towards its owner; the state holds only hashes. It does no I/O and knows nothing
// of HTTP.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// FirstAdmin is the user that a new cluster begins with. It has no Unix account.
const FirstAdmin protocol.UserName = "admin"

// Secret is a token as its owner holds it.
type Secret string

// NewSecret returns 128 random bits, with a prefix by which a leaked token can be searched for.
func NewSecret() Secret { return Secret("hepor_" + rand.Text()) }

// Hash returns what the state stores. A secret is random, so it needs neither salt nor a slow hash.
func (s Secret) Hash() string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])
}

// AdminCommands give this token to FirstAdmin, in a new cluster or in one whose tokens were lost. If that user exists
// with a lesser role or one from a group, or has no room for a token, it is left alone, and "admin-2" or the like is
// taken: a promotion would reach all of that user's tokens.
func AdminCommands(access *state.Access, token Secret) []state.Command {
	name := FirstAdmin
	for number := 2; ; number++ {
		add := &state.AddToken{Hash: token.Hash(), User: name, Label: "made by a controller"}
		switch user, exists := access.User(name); {
		case !exists:
			return []state.Command{&state.SetUser{User: protocol.User{Name: name, Role: protocol.RoleAdmin}, New: true}, add}
		case user.Role == protocol.RoleAdmin && !user.FollowsGroups && access.HasRoomForToken(name):
			return []state.Command{add}
		}
		name = protocol.UserName(fmt.Sprintf("%s-%d", FirstAdmin, number))
	}
}

// Caller is a user who has shown a token.
type Caller struct {
	// User has the role that counts now.
	protocol.User
	Token state.Token
	// unconfirmed is set if the role has been lowered because no login host has lately confirmed the user's groups.
	unconfirmed bool
}

// Identify returns whose token this is.
func Identify(access *state.Access, secret Secret, now time.Time) (Caller, error) {
	const remedy = `get a new one with "hepor login", or from an administrator`
	token, known := access.Token(secret.Hash())
	switch {
	case !known || token.Join || token.Link || !access.ParentValid(&token, state.At(0, now)):
		return Caller{}, protocol.Unauthenticated.Errorf("the token is unknown, expired or revoked; %s", remedy)
	case access.Suspended(&token):
		return Caller{}, state.SuspendedError("the token is")
	case token.Expired(state.At(0, now)):
		return Caller{}, protocol.Unauthenticated.Errorf("the token has expired; %s", remedy)
	}
	user, _ := access.User(token.User)
	if access.Accounts[user.Name].Missing && !token.Expires.IsZero() { // every token from a login expires
		return Caller{}, protocol.Unauthenticated.Errorf("the Unix account of %s is gone; %s", user.Name, remedy)
	}
	caller := Caller{User: user, Token: token}
	caller.Role = access.RoleAt(user, state.At(0, now))
	caller.unconfirmed = caller.Role != user.Role
	return caller, nil
}

// Admit reports why a join token's secret does not let a host enrol.
func Admit(access *state.Access, secret Secret, now time.Time) error {
	const remedy = `make a new one with "hepor join-token"`
	token, known := access.Token(secret.Hash())
	switch {
	case !known || !token.Join:
		return protocol.Unauthenticated.Errorf("the join token is unknown, expired or revoked; %s", remedy)
	case access.Suspended(&token):
		return state.SuspendedError("the join token is")
	case token.Expired(state.At(0, now)):
		return protocol.Unauthenticated.Errorf("the join token expired at %s; %s",
			token.Expires.Wall().Format(time.RFC3339), remedy)
	}
	if maker, known := access.User(token.User); known && access.RoleAt(maker, state.At(0, now)) != protocol.RoleAdmin {
		return protocol.Unauthenticated.Errorf("the join token's maker is no longer an administrator; %s", remedy)
	}
	return nil
}

// IsAdmin reports whether c administers the cluster.
func (c *Caller) IsAdmin() bool { return c.Role == protocol.RoleAdmin }

// Owns reports whether c submitted a job, and not an earlier user of the same name.
func (c *Caller) Owns(job *state.Submission) bool { return c.Person() == job.Submitter() }

// Controls reports whether c may cancel a job, and read its command and output.
func (c *Caller) Controls(job *state.Submission) bool { return c.IsAdmin() || c.Owns(job) }

// Require reports why c may not do what needs this role.
func (c *Caller) Require(role protocol.Role, what string) error {
	if c.Role.Includes(role) {
		return nil
	}
	var remedy string
	if c.unconfirmed || c.FollowsGroups && c.Role == protocol.RoleNone {
		remedy = `; no login host has lately confirmed groups that give more, so try "hepor login"`
	}
	return protocol.Forbidden.Errorf("%s needs the role %s, and %s has the role %s%s", what, role, c.Name, c.Role, remedy)
}

// RequireLasting returns an error unless c is an administrator whose role does not come from a group. It guards changes
// that give access which would outlast c's own.
func (c *Caller) RequireLasting(what string) error {
	if err := c.Require(protocol.RoleAdmin, what); err != nil || !c.FollowsGroups {
		return err
	}
	return protocol.Forbidden.Errorf(`%s would outlast the role of %s, which comes from a group; it needs an `+
		`administrator whose role was set by "hepor user role NAME admin", such as the first`, what, c.Name)
}
