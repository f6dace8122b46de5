package state

import (
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// Browser marks the tokens of the dashboard: a sign-in link, and the session for which it is exchanged.
type Browser struct {
	// Parent is the hash of the token that the link was made with. Link and session are valid only while that one is.
	Parent string `json:"parent,omitempty"`
	// Link marks a token that is good for one SignIn, and for nothing else.
	Link bool `json:"link,omitempty"`
}

// ParentValid reports whether a token has no parent, or one that is still valid.
func (a *Access) ParentValid(token *Token, now Moment) bool {
	if token.Parent == "" {
		return true
	}
	parent, known := a.Token(token.Parent)
	return known && !parent.Expired(now) && !a.Suspended(&parent)
}

// AddLink stores the hash of a sign-in link's code.
type AddLink struct {
	Hash   string `json:"hash"`
	Parent string `json:"parent"`
}

// SignIn exchanges a link for a session.
type SignIn struct {
	Link string `json:"link"`
	Hash string `json:"hash"`
}

func (c *AddLink) apply(s *State) *protocol.Error {
	parent, known := s.Access.Token(c.Parent)
	switch {
	case !known || parent.Join || parent.Expired(s.Clock):
		return protocol.Unauthenticated.Errorf("the token is unknown, expired or revoked")
	case parent.Parent != "":
		return protocol.Forbidden.Errorf(`a browser's session cannot make a sign-in link; run "hepor dashboard"`)
	}
	_, err := s.addBrowserToken(c.Hash, "dashboard link", Browser{Parent: c.Parent, Link: true}, linkLifetime)
	return err
}

// CheckLink reports why a link would not sign anybody in.
func (a *Access) CheckLink(hash string, now Moment) *protocol.Error {
	if link, known := a.Token(hash); known && link.Link && !link.Expired(now) && a.ParentValid(&link, now) {
		return nil
	}
	return protocol.Unauthenticated.Errorf(`this link has been used or has expired; "hepor dashboard" prints a new one`)
}

func (c *SignIn) apply(s *State) *protocol.Error {
	if err := s.Access.CheckLink(c.Link, s.Clock); err != nil {
		return err
	}
	link, _ := s.Access.Token(c.Link)
	session, err := s.addBrowserToken(c.Hash, "dashboard", Browser{Parent: link.Parent}, sessionLifetime)
	if err != nil {
		return err
	}
	s.Access.dropTokens(func(t *Token) bool { return t.Hash == c.Link })
	s.emitAudit(protocol.EventDashboardSignedIn, "",
		"%s signed in to the dashboard, with the token %s", session.User, session.ID())
	return nil
}

func (s *State) addBrowserToken(hash, label string, kind Browser, lifetime time.Duration) (*Token, *protocol.Error) {
	a := &s.Access
	parent, _ := a.Token(kind.Parent)
	add := &AddToken{Hash: hash, User: parent.User, Label: label, Lifetime: protocol.Duration(lifetime)}
	if err := add.check(); err != nil {
		return nil, err
	}
	if _, exists := a.Token(hash); exists {
		return nil, protocol.Conflict.Errorf("that token exists")
	}
	a.makeRoom(maxBrowsersEach, func(t *Token) bool {
		return t.User == parent.User && t.Parent != "" && t.Link == kind.Link
	})
	s.addToken(add, false)
	at, _ := a.findToken(hash)
	token := &a.Tokens[at]
	token.Browser = kind
	if !parent.Expires.IsZero() && parent.Expires.UnixMilli < token.Expires.UnixMilli {
		token.Expires = parent.Expires
	}
	return new(*token), nil
}
