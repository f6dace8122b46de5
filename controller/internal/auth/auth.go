// Package auth makes tokens and says whom one lets in.
//
// A secret leaves this package once, towards its owner; the state holds only hashes. It does no I/O and knows nothing
// of HTTP.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/heporcloud/hepor/internal/engine/state"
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

// AdminCommands make FirstAdmin an administrator with this token, in a new cluster or in one whose tokens were lost.
// A Unix account that FirstAdmin has is kept.
func AdminCommands(access *state.Access, token Secret) []state.Command {
	old, _ := access.User(FirstAdmin)
	admin := protocol.User{Name: FirstAdmin, Role: protocol.RoleAdmin, Account: old.Account, Root: old.Root}
	return []state.Command{
		&state.SetUser{User: admin},
		&state.AddToken{Hash: token.Hash(), User: FirstAdmin, Label: "made by a controller"},
	}
}

// Caller is a user who has shown a token.
type Caller struct {
	protocol.User
	Token state.Token
}

// Identify returns whose token this is.
func Identify(access *state.Access, secret Secret, now time.Time) (Caller, error) {
	const remedy = `get a new one with "hepor login", or from an administrator`
	token, known := access.Token(secret.Hash())
	switch {
	case !known || token.Join || token.Link || !access.Backed(&token, state.At(0, now)):
		return Caller{}, protocol.Unauthenticated.Errorf("the token is unknown, expired or revoked; %s", remedy)
	case access.Suspended(&token):
		return Caller{}, state.SuspendedError("the token is")
	case token.Expired(state.At(0, now)):
		return Caller{}, protocol.Unauthenticated.Errorf("the token has expired; %s", remedy)
	}
	user, _ := access.User(token.User)
	return Caller{User: user, Token: token}, nil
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
	return nil
}

// IsAdmin reports whether c administers the cluster.
func (c *Caller) IsAdmin() bool { return c.Role == protocol.RoleAdmin }

// Controls reports whether c may cancel the jobs of this owner, and read their commands and output.
func (c *Caller) Controls(owner protocol.UserName) bool { return c.IsAdmin() || c.Name == owner }

// Require reports why c may not do what needs this role.
func (c *Caller) Require(role protocol.Role, what string) error {
	if c.Role.Includes(role) {
		return nil
	}
	return protocol.Forbidden.Errorf("%s needs the role %s, and %s has the role %s", what, role, c.Name, c.Role)
}
