package state

import (
	"slices"
	"strings"
	"time"

	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// UnixAccount is what a login host last reported of the Unix account that a user is named after.
type UnixAccount struct {
	// Host and UID are zero until a login host has found the account.
	Host protocol.HostName `json:"host,omitempty" since:"2"`
	UID  uint32            `json:"uid,omitempty" since:"2"`
	// Local is as in wire.LoginRequest.
	Local bool `json:"local,omitempty" since:"2"`
	// Missing is cleared when the account is found again with its UID, unless it was Deleted: useradd reuses UIDs.
	Missing bool `json:"missing,omitempty" since:"2"`
	Deleted bool `json:"deleted,omitempty" since:"2"`
	// Checked is when the last answer was accepted, in Unix milliseconds.
	Checked int64 `json:"checked_ms,omitempty" since:"2"`
	// Unconfirmed is set while reports differ from what is stored in a way that an outage of the directory would explain.
	// Denied is since when, in Unix milliseconds, they have differed with the directory up.
	Unconfirmed bool  `json:"doubted,omitempty" since:"2"`
	Denied      int64 `json:"denied_ms,omitempty" since:"2"`
}

func elapsed(since int64, now Moment, span time.Duration) bool {
	return now.UnixMilli-since >= span.Milliseconds()
}

// isOther reports whether an account of the same name with this UID is somebody else's.
func (u UnixAccount) isOther(uid uint32) bool { return u.Deleted || u.UID != 0 && u.UID != uid }

func (a *Access) setAccount(name protocol.UserName, account UnixAccount) {
	if a.Accounts == nil {
		a.Accounts = map[protocol.UserName]UnixAccount{}
	}
	a.Accounts[name] = account
}

// RoleAt returns the role that a user has now. The role admin from a group counts as user while it is unconfirmed.
func (a *Access) RoleAt(user protocol.User, now Moment) protocol.Role {
	if !user.FollowsGroups || user.Role != protocol.RoleAdmin {
		return user.Role
	}
	account, known := a.Accounts[user.Name]
	if !known {
		account.Checked = a.lastLogins()[user.Name].Created.UnixMilli
	}
	if account.Unconfirmed || elapsed(account.Checked, now, adminLease) {
		return protocol.RoleUser
	}
	return user.Role
}

func (a *Access) lastLogins() map[protocol.UserName]Token {
	last := map[protocol.UserName]Token{}
	for i := range a.Tokens {
		if token := &a.Tokens[i]; token.Login && token.Created.UnixMilli > last[token.User].Created.UnixMilli {
			last[token.User] = *token
		}
	}
	return last
}

// migrateAccounts ties the users of Format1 to the hosts of their last logins, and starts their leases.
func (s *State) migrateAccounts() {
	logins := s.Access.lastLogins()
	for _, user := range s.Access.Users {
		if login, loggedIn := logins[user.Name]; user.FollowsGroups || loggedIn && user.CanLogIn() {
			s.Access.setAccount(user.Name, UnixAccount{
				Host: protocol.HostName(strings.TrimPrefix(login.Label, loginLabel)), Checked: s.Clock.UnixMilli,
				Unconfirmed: elapsed(login.Created.UnixMilli, s.Clock, adminLease),
			})
		}
	}
	s.authorizeJobs()
}

// AccountsPage returns the accounts that a login host is to look up next. Every page has the administrators'.
func (a *Access) AccountsPage(after protocol.UserName, now Moment) wire.AccountsPage {
	page, room := wire.AccountsPage{Asked: now.UnixMilli}, accountsPerPage
	for _, user := range a.Users {
		switch {
		case !user.CanLogIn() || a.Accounts[user.Name].Deleted:
		case user.FollowsGroups && user.Role == protocol.RoleAdmin:
			page.Accounts = append(page.Accounts, user.Account)
		case user.Name > after && room > 0:
			page.Accounts, room = append(page.Accounts, user.Account), room-1
			if room == 0 {
				page.Next = user.Name
			}
		}
	}
	return page
}

// CheckAccounts applies a login host's report, which confirms, changes or ends roles that come from Unix groups.
type CheckAccounts struct {
	Host   protocol.HostName   `json:"host,omitempty" since:"2"`
	Report wire.AccountsReport `json:"report,omitzero" since:"2"`
}

// LapseRoles ends the roles from groups that no login host has confirmed for roleLease.
type LapseRoles struct{}

// Trim drops the accounts for which c would change nothing, and reports whether any are left.
func (c *CheckAccounts) Trim(s *State, now Moment) bool {
	c.Report.Accounts = slices.DeleteFunc(c.Report.Accounts, func(found wire.AccountState) bool {
		user, _ := s.Access.User(protocol.UserName(found.Account))
		role, account := c.evaluate(&s.Access, user, &found, now)
		old, refresh := s.Access.Accounts[user.Name], roleRefresh
		if role == protocol.RoleAdmin {
			refresh = adminRefresh
		}
		if !elapsed(old.Checked, now, refresh) {
			account.Checked = old.Checked
		}
		return role == user.Role && account == old
	})
	return s.Format() >= Format2 && len(c.Report.Accounts) > 0
}

// isAuthoritative reports whether c's report on an account counts. The account's own login host may report anything.
// Another may only confirm it, and only once that one has fallen silent.
func (c *CheckAccounts) isAuthoritative(old UnixAccount, found *wire.AccountState, now Moment) bool {
	if old.Deleted || old.Checked > c.Report.Asked {
		return false
	}
	return old.Host == c.Host ||
		(old.Host == "" || elapsed(old.Checked, now, takeoverAfter)) && !found.Missing && !old.isOther(found.UID)
}

// evaluate returns a user's role and account after a report. A change counts at once if no directory is involved. With
// one, nothing changes while it is down, and a loss must last for lossDelay.
func (c *CheckAccounts) evaluate(a *Access, user protocol.User, found *wire.AccountState, now Moment,
) (protocol.Role, UnixAccount) {
	old := a.Accounts[user.Name]
	if !user.CanLogIn() || !c.isAuthoritative(old, found, now) {
		return user.Role, old
	}
	role, next := user.Role, UnixAccount{Host: c.Host, UID: found.UID, Local: found.Local, Checked: now.UnixMilli}
	if found.Missing || old.isOther(found.UID) {
		next.UID, next.Local, next.Missing, next.Deleted = old.UID, old.Local, true, found.Deleted || old.UID == 0
	}
	switch {
	case !user.FollowsGroups:
	case next.Missing || found.IsSystem():
		role = protocol.RoleNone
	default:
		role = a.roleOf(found.Groups)
	}
	loses := !role.Includes(user.Role) || next.Missing && !old.Missing
	switch directory := c.Report.Directory; {
	case role == user.Role && next.Missing == old.Missing, old.Local, found.Deleted, directory == wire.NoDirectory:
		return role, next
	case directory != wire.DirectoryUp:
		old.Denied = 0
	case !loses || old.Denied != 0 && elapsed(old.Denied, now, lossDelay):
		return role, next
	case old.Denied == 0:
		old.Denied = now.UnixMilli
	}
	old.Unconfirmed = true
	return user.Role, old
}

func (c *CheckAccounts) apply(s *State) *protocol.Error {
	if err := s.CheckLoginHost(c.Host); err != nil {
		return err
	}
	a, changed := &s.Access, false
	for i := range c.Report.Accounts {
		found := &c.Report.Accounts[i]
		at, known := a.findUser(protocol.UserName(found.Account))
		if !known {
			continue
		}
		user := &a.Users[at]
		old := a.Accounts[user.Name]
		role, account := c.evaluate(a, *user, found, s.Clock)
		if account != old {
			a.setAccount(user.Name, account)
		}
		if account.Missing && !old.Missing {
			s.emitAudit(protocol.EventUserAccountGone, c.Host, "the Unix account of %s is gone from %s", user.Name, c.Host)
		}
		if role != user.Role {
			s.emitAudit(protocol.EventUserRoleChanged, c.Host, "the groups of %s changed their role to %s", user.Name, role)
		}
		changed = changed || role != user.Role || account.Missing != old.Missing
		user.Role = role
	}
	if changed {
		s.authorizeJobs()
	}
	return nil
}

func (a *Access) overdue(user protocol.User, now Moment) bool {
	return user.FollowsGroups && user.Role != protocol.RoleNone && elapsed(a.Accounts[user.Name].Checked, now, roleLease)
}

// RolesOverdue reports whether LapseRoles would end a role.
func (s *State) RolesOverdue(now Moment) bool {
	return s.Format() >= Format2 &&
		slices.ContainsFunc(s.Access.Users, func(user protocol.User) bool { return s.Access.overdue(user, now) })
}

func (c *LapseRoles) apply(s *State) *protocol.Error {
	var lapsed []protocol.UserName
	for i, user := range s.Access.Users {
		if s.Access.overdue(user, s.Clock) {
			s.Access.Users[i].Role, lapsed = protocol.RoleNone, append(lapsed, user.Name)
			s.emitAudit(protocol.EventUserRoleLapsed, s.Access.Accounts[user.Name].Host, "the role of %s has lapsed", user.Name)
		}
	}
	if len(lapsed) > 0 {
		s.emitAlert(protocol.EventRolesUnconfirmed, "",
			"no login host has confirmed the groups of %d users, such as %s, for %v, so "+
				"their roles have lapsed until one does or they log in; check its agent's version and its directory",
			len(lapsed), lapsed[0], protocol.Duration(roleLease))
		s.authorizeJobs()
	}
	return nil
}
