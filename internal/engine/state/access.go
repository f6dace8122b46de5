package state

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/heporcloud/hepor/protocol"
)

// Bounds on Access.
const (
	maxUsers      = 20_000
	maxGroupRoles = 1000
	maxLabelBytes = 200
)

// Access holds the users and their tokens. It holds no secret: tokens are stored as hashes.
type Access struct {
	// Users are sorted by name, Groups by group and Tokens by hash.
	Users  []protocol.User      `json:"users,omitempty"`
	Groups []protocol.GroupRole `json:"groups,omitempty"`
	Tokens []Token              `json:"tokens,omitempty"`

	Suspension *Suspension `json:"suspension,omitempty" since:"2"`
}

func (a *Access) findUser(name protocol.UserName) (int, bool) {
	return slices.BinarySearchFunc(a.Users, name, func(u protocol.User, name protocol.UserName) int {
		return cmp.Compare(u.Name, name)
	})
}

// User returns the user of that name.
func (a *Access) User(name protocol.UserName) (protocol.User, bool) {
	at, found := a.findUser(name)
	if !found {
		return protocol.User{}, false
	}
	return a.Users[at], true
}

// SetUser adds a user or changes one.
type SetUser struct {
	User protocol.User `json:"user"`
	// New refuses to change a user who exists.
	New bool `json:"new,omitempty"`
}

// RemoveUser forgets a user and their tokens. Their jobs run on.
type RemoveUser struct {
	User protocol.UserName `json:"user"`
}

// SetGroupRole sets or, with no role, removes the rule for a Unix group.
type SetGroupRole struct {
	Rule protocol.GroupRole `json:"rule"`
}

func init() {
	register[SetUser]("set-user")
	register[RemoveUser]("remove-user")
	register[SetGroupRole]("set-group-role")
}

func (c *SetUser) apply(s *State) *protocol.Error {
	if err := c.User.Validate(); err != nil {
		return refusal(err)
	}
	if old, exists := s.Access.User(c.User.Name); c.New && exists && old != c.User {
		return protocol.Conflict.Errorf(`the user %s exists; change it with "hepor user role"`, old.Name)
	}
	if c.User.Role != protocol.RoleAdmin {
		if err := s.keepAnAdmin(func(t *Token) bool { return t.User == c.User.Name }); err != nil {
			return err
		}
	}
	if err := s.Access.store(c.User); err != nil {
		return err
	}
	s.tell(protocol.EventAudit, "", "set the user %s: role %s, account %q, root %t",
		c.User.Name, c.User.Role, c.User.Account, c.User.Root)
	return nil
}

func (a *Access) store(user protocol.User) *protocol.Error {
	switch at, exists := a.findUser(user.Name); {
	case exists:
		a.Users[at] = user
	case len(a.Users) >= maxUsers:
		return protocol.TooMany.Errorf("the cluster has %d users, which is the limit; remove some", maxUsers)
	default:
		a.Users = slices.Insert(a.Users, at, user)
	}
	return nil
}

func noSuchUser(name protocol.UserName) *protocol.Error {
	return protocol.NotFound.Errorf(`there is no user %.64q; "hepor user list" lists them`, name)
}

func (c *RemoveUser) apply(s *State) *protocol.Error {
	at, exists := s.Access.findUser(c.User)
	if !exists {
		return noSuchUser(c.User)
	}
	theirs := func(t *Token) bool { return t.User == c.User }
	if err := s.keepAnAdmin(theirs); err != nil {
		return err
	}
	s.Access.Users = slices.Delete(s.Access.Users, at, at+1)
	s.Access.dropTokens(theirs)
	s.tell(protocol.EventAudit, "", "removed the user %s", c.User)
	return nil
}

// keepAnAdmin refuses to do away with the last token that lets an administrator in.
func (s *State) keepAnAdmin(going func(*Token) bool) *protocol.Error {
	loses := false
	for i := range s.Access.Tokens {
		token := &s.Access.Tokens[i]
		user, _ := s.Access.User(token.User)
		if user.Role != protocol.RoleAdmin || token.Join || token.Parent != "" || token.Expired(s.Clock) ||
			s.Access.Suspended(token) {
			continue
		}
		if !going(token) {
			return nil
		}
		loses = true
	}
	if loses {
		return protocol.Conflict.Errorf("that would leave no administrator with a token; make another first")
	}
	return nil
}

func isLabel(text string) bool {
	return len(text) <= maxLabelBytes && !strings.ContainsFunc(text, unicode.IsControl)
}

func (c *SetGroupRole) apply(s *State) *protocol.Error {
	if c.Rule.Group == "" || !isLabel(c.Rule.Group) {
		return protocol.Invalid.Errorf("%.64q cannot name a Unix group", c.Rule.Group)
	}
	if err := c.Rule.Role.Validate(); err != nil && c.Rule.Role != "" {
		return refusal(err)
	}
	a := &s.Access
	at, exists := slices.BinarySearchFunc(a.Groups, c.Rule.Group, func(rule protocol.GroupRole, group string) int {
		return cmp.Compare(rule.Group, group)
	})
	switch {
	case c.Rule.Role == "" && !exists:
		return protocol.NotFound.Errorf("the group %q has no role", c.Rule.Group)
	case c.Rule.Role == "":
		a.Groups = slices.Delete(a.Groups, at, at+1)
	case exists:
		a.Groups[at] = c.Rule
	case len(a.Groups) >= maxGroupRoles:
		return protocol.TooMany.Errorf("%d groups have a role, which is the limit", maxGroupRoles)
	default:
		a.Groups = slices.Insert(a.Groups, at, c.Rule)
	}
	s.tell(protocol.EventAudit, "", "set the role of the group %q to %q", c.Rule.Group, c.Rule.Role)
	return nil
}
