package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// LogIn gives a token to a Unix user whom a login host has identified, adding the user if they are new.
type LogIn struct {
	Host     protocol.HostName     `json:"host"`
	Who      protocol.LoginRequest `json:"who"`
	Hash     string                `json:"hash"`
	Lifetime protocol.Duration     `json:"lifetime_s"`
}

func init() { register[LogIn]("log-in") }

// CheckLoginHost reports why a host's word on who is logging in does not count.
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

func (c *LogIn) apply(s *State) *protocol.Error {
	if err := s.CheckLoginHost(c.Host); err != nil {
		return err
	}
	user, err := s.Access.userFor(&c.Who)
	if err != nil {
		return err
	}
	token := &AddToken{Hash: c.Hash, User: user.Name, Label: "login on " + string(c.Host), Lifetime: c.Lifetime}
	if err := token.check(); err != nil {
		return err
	}
	old, known := s.Access.User(user.Name)
	if known || user.Role != protocol.RoleNone {
		if err := s.Access.store(user); err != nil {
			return err
		}
	}
	if known && old.Role != user.Role {
		s.tell(protocol.EventAudit, c.Host, "the groups of %s changed their role to %s", user.Name, user.Role)
	}
	if user.Role == protocol.RoleNone {
		return nil // not a refusal, which could not keep the new role; the caller finds no token
	}
	s.Access.makeRoom(maxLoginsEach, func(t *Token) bool { return t.User == user.Name && t.Login })
	s.tell(protocol.EventAudit, c.Host, "%s logged in on %s as %s, with the token %s",
		user.Name, c.Host, user.Role, s.addToken(token, true).ID())
	return nil
}

// userFor returns the user that a Unix account is, or would become. An account never inherits a user of the same name
// unless an administrator has mapped that user to it.
func (a *Access) userFor(who *protocol.LoginRequest) (protocol.User, *protocol.Error) {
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
		return user, refusal(err)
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
