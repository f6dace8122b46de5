package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// loginLabel and the host's name make the label of a login's token.
const loginLabel = "login on "

// LogIn gives a token to a Unix user whom a login host has identified, adding the user if they are new.
type LogIn struct {
	Host     protocol.HostName `json:"host"`
	Who      wire.LoginRequest `json:"who"`
	Hash     string            `json:"hash"`
	Lifetime protocol.Duration `json:"lifetime_s"`
}

// CheckLoginHost reports why a host may not identify users now.
func (s *State) CheckLoginHost(name protocol.HostName) *protocol.Error {
	if s.Access.Suspension != nil {
		return SuspendedError("logins are")
	}
	if host := s.Host(name); host != nil && host.Config.Login {
		return nil
	}
	return protocol.Forbidden.Errorf(`%s is not a login host; an administrator makes it one with `+
		`"hepor host set %s --login"`, name, name)
}

// Check reports why c would be refused. In Format1 it refuses more than Apply does.
func (c *LogIn) Check(s *State) *protocol.Error {
	if err := s.CheckLoginHost(c.Host); err != nil {
		return err
	}
	if _, err := s.Access.userFor(&c.Who); err != nil {
		return err
	}
	user, known := s.Access.User(protocol.UserName(c.Who.Account))
	named := known && !user.FollowsGroups
	switch account := s.Access.Accounts[user.Name]; {
	case c.Who.IsSystem() && !named:
		return protocol.Forbidden.Errorf(`%s is a system account; an administrator can admit it with "hepor user add %s", `+
			`or if it is listed with "hepor user role"`, c.Who.Account, c.Who.Account)
	case account.isOther(c.Who.UID) && (named || account.Host != c.Host && !account.Missing):
		return protocol.Conflict.Errorf(`the user %[1]s belongs to an earlier or other Unix account of that name; an `+
			`administrator frees the name with "hepor user remove %[1]s", or if you are the same person runs `+
			`"hepor user role %[1]s --uid %[2]d"`, user.Name, c.Who.UID)
	}
	return nil
}

func (c *LogIn) apply(s *State) *protocol.Error {
	if err := s.CheckLoginHost(c.Host); err != nil {
		return err
	}
	if err := c.Check(s); err != nil && s.Format() >= Format2 {
		return err
	}
	user, err := s.Access.userFor(&c.Who)
	if err != nil {
		return err
	}
	token := &AddToken{Hash: c.Hash, User: user.Name, Label: loginLabel + string(c.Host), Lifetime: c.Lifetime}
	if err := token.check(); err != nil {
		return err
	}
	if err := c.store(s, user); err != nil {
		return err
	}
	if user.Role == protocol.RoleNone {
		return nil // not a refusal, which could not keep the new role; the caller finds no token
	}
	s.Access.makeRoom(maxLoginsEach, func(t *Token) bool { return t.User == user.Name && t.Login })
	s.emitAudit(protocol.EventLoggedIn, c.Host, "%s logged in on %s as %s, with the token %s",
		user.Name, c.Host, user.Role, s.addToken(token, true).ID())
	return nil
}

// store saves the user. It replaces one whose Unix account has been replaced by another of the same name.
func (c *LogIn) store(s *State, user protocol.User) *protocol.Error {
	a := &s.Access
	account := a.Accounts[user.Name]
	replaces := account.isOther(c.Who.UID)
	if replaces {
		a.remove(user.Name)
		s.emitAudit(protocol.EventUserRemoved, c.Host, "removed the user %s, for a new Unix account has that name", user.Name)
	}
	old, known := a.User(user.Name)
	user.ID = old.ID
	if known || user.Role != protocol.RoleNone {
		if err := s.storeUser(user); err != nil {
			return err
		}
		if s.Format() >= Format2 {
			a.setAccount(user.Name, UnixAccount{Host: c.Host, UID: c.Who.UID, Local: c.Who.Local, Checked: s.Clock.UnixMilli})
		}
	}
	changed := known && old.Role != user.Role
	if changed {
		s.emitAudit(protocol.EventUserRoleChanged, c.Host, "the groups of %s changed their role to %s", user.Name, user.Role)
	}
	if replaces || changed || account.Missing {
		s.authorizeJobs()
	}
	return nil
}

// userFor returns the user that a Unix account is, or would become. An account never inherits a user of the same name
// unless an administrator has mapped that user to it.
func (a *Access) userFor(who *wire.LoginRequest) (protocol.User, *protocol.Error) {
	user, known := a.User(protocol.UserName(who.Account))
	switch {
	case (who.UID == 0 || who.Account == "root") && !user.Root:
		return user, protocol.Forbidden.Errorf(`root is given no token; run "hepor login" as yourself, without sudo`)
	case known && user.Account != who.Account:
		return user, protocol.Conflict.Errorf("Hepor has a user %s who is not the Unix account %s; ask an administrator",
			user.Name, who.Account)
	case known && !user.FollowsGroups:
		return user, nil
	}
	user = protocol.User{
		Name: protocol.UserName(who.Account), Account: who.Account, Role: a.roleOf(who.Groups), FollowsGroups: true,
	}
	if err := user.Validate(); err != nil {
		return user, invalid(err)
	}
	return user, nil
}

// roleOf returns the highest role that the groups have. Without one it is that of EveryGroup, else RoleUser.
func (a *Access) roleOf(groups []string) protocol.Role {
	best, fallback := protocol.Role(""), protocol.RoleUser
	for _, rule := range a.Groups {
		switch {
		case rule.Group == protocol.EveryGroup:
			fallback = rule.Role
		case slices.Contains(groups, rule.Group) && rule.Role.Includes(best):
			best = rule.Role
		}
	}
	if best == "" {
		return fallback
	}
	return best
}
