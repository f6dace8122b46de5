package state

import (
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Token lets a user in, or with Join lets hosts enrol.
type Token struct {
	// Hash is the SHA-256 of the secret, in hex.
	Hash string `json:"hash"`
	// User is the owner, or of a join token the maker, if there was one.
	User    protocol.UserName `json:"user,omitempty"`
	Label   string            `json:"label,omitempty"`
	Join    bool              `json:"join,omitempty"`
	Login   bool              `json:"login,omitempty"`
	Created Moment            `json:"created"`
	// Expires is zero for a token that lasts until it is revoked.
	Expires Moment `json:"expires,omitzero"`
	Browser
}

// ID returns the start of the hash, which names the token.
func (t *Token) ID() protocol.TokenID { return protocol.TokenID(t.Hash[:12]) }

// Expired reports whether t has run out. It goes by wall time, which also passes while the cluster is down.
func (t *Token) Expired(now Moment) bool {
	return !t.Expires.IsZero() && now.UnixMilli >= t.Expires.UnixMilli
}

func (a *Access) findToken(hash string) (int, bool) {
	return slices.BinarySearchFunc(a.Tokens, hash, func(t Token, hash string) int { return cmp.Compare(t.Hash, hash) })
}

// Token returns the token with this hash, expired or not.
func (a *Access) Token(hash string) (Token, bool) {
	at, found := a.findToken(hash)
	if !found {
		return Token{}, false
	}
	return a.Tokens[at], true
}

func (a *Access) dropTokens(removed func(*Token) bool) {
	a.Tokens = slices.DeleteFunc(a.Tokens, func(t Token) bool { return removed(&t) })
}

// makeRoom drops the oldest of some tokens if there are as many as the limit.
func (a *Access) makeRoom(limit int, counts func(*Token) bool) {
	count, oldest := 0, -1
	for i := range a.Tokens {
		if token := &a.Tokens[i]; counts(token) {
			count++
			if oldest < 0 || token.Created.Time < a.Tokens[oldest].Created.Time {
				oldest = i
			}
		}
	}
	if count >= limit {
		a.Tokens = slices.Delete(a.Tokens, oldest, oldest+1)
	}
}

// AddToken stores a token's hash. Adding the same again changes nothing.
type AddToken struct {
	Hash  string            `json:"hash"`
	User  protocol.UserName `json:"user,omitempty"`
	Label string            `json:"label,omitempty"`
	Join  bool              `json:"join,omitempty"`
	// Lifetime is zero for a token without an end, which a join token cannot be.
	Lifetime protocol.Duration `json:"lifetime_s,omitempty"`
}

// RevokeToken ends a token.
type RevokeToken struct {
	ID protocol.TokenID `json:"id"`
	// Owner, if set, is the only user whose token it may be.
	Owner protocol.UserName `json:"owner,omitempty"`
}

func (c *AddToken) check() *protocol.Error {
	switch {
	case len(c.Hash) != 2*sha256.Size:
		return protocol.Invalid.Errorf("a token is stored by its SHA-256")
	case !isLabel(c.Label):
		return protocol.Invalid.Errorf("label: use up to %d bytes of text without control characters", maxLabelBytes)
	case c.Lifetime < 0 || c.Join && c.Lifetime == 0:
		return protocol.Invalid.Errorf("a token's lifetime must be more than 0")
	}
	return nil
}

func (c *AddToken) apply(s *State) *protocol.Error {
	if err := c.check(); err != nil {
		return err
	}
	if _, exists := s.Access.User(c.User); !exists && (!c.Join || c.User != "") {
		return noSuchUser(c.User)
	}
	held := 0
	for i := range s.Access.Tokens {
		token := &s.Access.Tokens[i]
		if token.User == c.User && !token.Login && token.Parent == "" && !token.Expired(s.Clock) {
			held++
		}
	}
	if held >= maxTokensEach {
		return protocol.TooMany.Errorf(`%s has %d tokens, which is the limit; end some with "hepor token revoke"`,
			cmp.Or(c.User, "the cluster"), held)
	}
	token := s.addToken(c, false)
	if c.Join {
		s.emitAudit(protocol.EventTokenAdded, "", "made the join token %s, good for %v", token.ID(), c.Lifetime)
	} else {
		s.emitAudit(protocol.EventTokenAdded, "", "made the token %s for %s", token.ID(), c.User)
	}
	return nil
}

func (s *State) addToken(c *AddToken, login bool) *Token {
	s.Access.dropTokens(func(t *Token) bool { return t.Expired(s.Clock) })
	token := Token{Hash: c.Hash, User: c.User, Label: c.Label, Join: c.Join, Login: login, Created: s.Clock}
	if c.Lifetime > 0 {
		token.Expires = s.Clock.Add(c.Lifetime.Std())
	}
	if at, exists := s.Access.findToken(c.Hash); !exists {
		s.Access.Tokens = slices.Insert(s.Access.Tokens, at, token)
	}
	return &token
}

func (c *RevokeToken) apply(s *State) *protocol.Error {
	named := func(t *Token) bool { return t.ID() == c.ID && (c.Owner == "" || t.User == c.Owner) }
	if !slices.ContainsFunc(s.Access.Tokens, func(t Token) bool { return named(&t) }) {
		return protocol.NotFound.Errorf(`there is no token %.12q; "hepor token list" gives their IDs`, c.ID)
	}
	if err := s.keepAnAdmin(named); err != nil {
		return err
	}
	s.Access.dropTokens(named)
	s.emitAudit(protocol.EventTokenRevoked, "", "revoked the token %s", c.ID)
	return nil
}

// HasRoomForToken reports whether a user is certain to be given one more.
func (a *Access) HasRoomForToken(user protocol.UserName) bool {
	held := 0
	for i := range a.Tokens {
		if a.Tokens[i].User == user {
			held++
		}
	}
	return held < maxTokensEach
}
