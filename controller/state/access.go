package state

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/heporcloud/hepor/protocol"
)

// Access holds the users and their tokens. It holds no secret: tokens are stored as hashes.
type Access struct {
	// Users are sorted by name, Groups by group and Tokens by hash.
	Users  []protocol.User      `json:"users,omitempty"`
	Groups []protocol.GroupRole `json:"groups,omitempty"`
	Tokens []Token              `json:"tokens,omitempty"`
	// Accounts has an entry for each user who follows groups, and for each other whose account a login host has found.
	Accounts map[protocol.UserName]UnixAccount `json:"accounts,omitempty" since:"2"`
	LastUser protocol.UserID                   `json:"last_user,omitempty" since:"2"`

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

// RemoveUser forgets a user and their tokens. Their running tasks run on, and no others start.
type RemoveUser struct {
	User protocol.UserName `json:"user"`
}

// SetGroupRole sets or, with no role, removes the rule for a Unix group.
type SetGroupRole struct {
	Rule protocol.GroupRole `json:"rule"`
}

func (c *SetUser) apply(s *State) *protocol.Error {
	if err := c.User.Validate(); err != nil {
		return invalid(err)
	}
	user := c.User
	old, exists := s.Access.User(user.Name)
	user.ID, user.UID = old.ID, 0
	if c.New && exists && (old != user || !s.justAdded(old)) {
		return protocol.Conflict.Errorf(`the user %s exists; change it with "hepor user role", or remove it before `+
			`giving the name to somebody else`, old.Name)
	}
	if !s.permanentAdmin(user) {
		if err := s.keepAnAdmin(func(t *Token) bool { return t.User == c.User.Name }); err != nil {
			return err
		}
	}
	if err := s.storeUser(user); err != nil {
		return err
	}
	if s.Format() >= Format2 {
		c.setAccount(s, old)
		s.authorizeJobs()
	}
	s.emitAudit(protocol.EventUserSet, "", "set the user %s: role %s, account %q, root %t",
		c.User.Name, c.User.Role, c.User.Account, c.User.Root)
	return nil
}

// justAdded reports whether nobody can have acted as the user yet.
func (s *State) justAdded(user protocol.User) bool {
	return s.Format() < Format2 || !elapsed(int64(user.ID), s.Clock, addRetry) &&
		!slices.ContainsFunc(s.Access.Tokens, func(t Token) bool { return t.User == user.Name })
}

func (c *SetUser) setAccount(s *State, old protocol.User) {
	a, name := &s.Access, c.User.Name
	if old.Account != c.User.Account {
		delete(a.Accounts, name)
	}
	switch account, known := a.Accounts[name]; {
	case c.User.UID != 0 && (c.User.UID != account.UID || account.Missing):
		a.setAccount(name, UnixAccount{Host: account.Host, UID: c.User.UID, Checked: s.Clock.UnixMilli, Unconfirmed: true})
	case c.User.FollowsGroups && !known:
		a.setAccount(name, UnixAccount{Checked: s.Clock.UnixMilli, Unconfirmed: true})
	}
}

// storeUser replaces a user or adds one. A new user gets a new ID, and none of the past use of anybody who had the
// name.
func (s *State) storeUser(user protocol.User) *protocol.Error {
	a := &s.Access
	switch at, exists := a.findUser(user.Name); {
	case exists:
		a.Users[at] = user
	case len(a.Users) >= maxUsers:
		return protocol.TooMany.Errorf("the cluster has %d users, which is the limit; remove some", maxUsers)
	case s.Format() < Format2:
		a.Users = slices.Insert(a.Users, at, user)
	default:
		// The time keeps an ID from being given out again after a restore.
		a.LastUser = max(a.LastUser+1, protocol.UserID(s.Clock.UnixMilli))
		user.ID = a.LastUser
		a.Users = slices.Insert(a.Users, at, user)
		if share := s.Shares[user.Name]; share != nil {
			share.Used, share.At = 0, s.Clock.Time
		}
	}
	return nil
}

func noSuchUser(name protocol.UserName) *protocol.Error {
	return protocol.NotFound.Errorf(`there is no user %.64q; "hepor user list" lists them`, name)
}

func (c *RemoveUser) apply(s *State) *protocol.Error {
	if _, exists := s.Access.User(c.User); !exists {
		return noSuchUser(c.User)
	}
	if err := s.keepAnAdmin(func(t *Token) bool { return t.User == c.User }); err != nil {
		return err
	}
	s.Access.remove(c.User)
	s.emitAudit(protocol.EventUserRemoved, "", "removed the user %s", c.User)
	s.authorizeJobs()
	return nil
}

func (a *Access) remove(name protocol.UserName) {
	a.Users = slices.DeleteFunc(a.Users, func(user protocol.User) bool { return user.Name == name })
	a.dropTokens(func(t *Token) bool { return t.User == name })
	delete(a.Accounts, name)
}

// permanentAdmin reports whether a user is an administrator whose role cannot lapse.
func (s *State) permanentAdmin(user protocol.User) bool {
	return user.Role == protocol.RoleAdmin && (!user.FollowsGroups || s.Format() < Format2)
}

// keepAnAdmin refuses to remove some tokens if they include the last that lets an administrator in.
func (s *State) keepAnAdmin(removed func(*Token) bool) *protocol.Error {
	loses := false
	for i := range s.Access.Tokens {
		token := &s.Access.Tokens[i]
		user, _ := s.Access.User(token.User)
		if !s.permanentAdmin(user) || token.Join || token.Parent != "" || token.Expired(s.Clock) ||
			s.Access.Suspended(token) {
			continue
		}
		if !removed(token) {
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
		return invalid(err)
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
	s.emitAudit(protocol.EventGroupRoleSet, "", "set the role of the group %q to %q", c.Rule.Group, c.Rule.Role)
	return nil
}
