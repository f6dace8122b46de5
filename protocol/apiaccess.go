package protocol

import (
	"slices"
	"time"

	"github.com/heporcloud/hepor/internal/lazy"
)

// Role is what a user may do. Each role includes all rights of the one before it.
type Role string

// The roles.
const (
	// RoleNone shuts a user out.
	RoleNone Role = "none"
	// RoleViewer sees hosts, jobs and events.
	RoleViewer Role = "viewer"
	// RoleUser runs jobs and wakes hosts.
	RoleUser  Role = "user"
	RoleAdmin Role = "admin"
)

var roles = []Role{RoleNone, RoleViewer, RoleUser, RoleAdmin}

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool { return slices.Index(roles, r) >= slices.Index(roles, other) }

// Validate reports why r is not a role.
func (r Role) Validate() error {
	if slices.Contains(roles, r) {
		return nil
	}
	return Invalid.Errorf("%.64q is not a role; use admin, user, viewer or none", r)
}

// UserID distinguishes users who have had the same name. It is the time when the user was added, in Unix milliseconds,
// or zero if release 1 added them.
type UserID int64

// Person identifies a job's owner. A later user of the same name is another Person.
type Person struct {
	Name UserName
	ID   UserID
}

// User is somebody who may use the cluster.
type User struct {
	Name UserName `json:"name"`
	// ID is the cluster's to choose, and is ignored in a request.
	ID   UserID `json:"id,omitempty" since:"2"`
	Role Role   `json:"role"`
	// Account is the Unix account that the user's tasks run as. Only emulated hosts run tasks without one.
	Account string `json:"account,omitempty"`
	// Root allows an Account whose user ID is 0.
	Root bool `json:"root,omitempty"`
	// FollowsGroups marks a user whom "hepor login" made, and whose role lasts as long as the Unix groups give it.
	FollowsGroups bool `json:"follows_groups,omitempty"`
	// UID is the user ID that the account must have to log in as this user, once a login host has found it. In a
	// request, zero leaves it as it is.
	UID uint32 `json:"uid,omitempty" since:"2,required"`
}

// Person returns who u is.
func (u User) Person() Person { return Person{Name: u.Name, ID: u.ID} }

// CanLogIn reports whether u is named after a Unix account, and so is who that account logs in as.
func (u User) CanLogIn() bool { return u.Account != "" && string(u.Name) == u.Account }

// unixName admits directory accounts such as first.last@example.org, and nothing that reads as an option or a number.
var unixName = lazy.Regexp(`^[0-9]*[\pL_][\pL0-9_.@$-]*$`)

// Validate reports why u cannot be a user.
func (u User) Validate() error {
	const rule = "use up to 64 bytes of letters, digits and _.@-, with a letter first"
	const longest = 64 // not in unixName, where a count would cost every program milliseconds at its start
	switch {
	case len(u.Name) > longest || !unixName().MatchString(string(u.Name)):
		return Invalid.Errorf("%.64q cannot name a user: %s", u.Name, rule)
	case u.Account != "" && (len(u.Account) > longest || !unixName().MatchString(u.Account)):
		return Invalid.Errorf("%.64q cannot name a Unix account: %s", u.Account, rule)
	case u.Account == "root" && !u.Root:
		return Invalid.Errorf("%s's tasks may run as root only if that is granted, with --root", u.Name)
	}
	return u.Role.Validate()
}

// EveryGroup stands, in a GroupRole, for accounts in none of the other groups.
const EveryGroup = "*"

// GroupRole gives a role to the members of a Unix group who have logged in.
type GroupRole struct {
	Group string `json:"group"`
	// Role is empty in a request that removes the rule.
	Role Role `json:"role,omitempty"`
}

// TokenID identifies a token without revealing its secret.
type TokenID string

// Token describes a user's token or a join token.
type Token struct {
	ID TokenID `json:"id"`
	// User is the owner, or of a join token the maker.
	User    UserName  `json:"user,omitempty"`
	Label   string    `json:"label,omitempty"`
	Join    bool      `json:"join,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires,omitzero"`
	// Secret is the token itself. It is given once, when the token is made, and is not stored.
	Secret string `json:"token,omitempty"`
}

// TokenRequest asks for a new token.
type TokenRequest struct {
	// User is empty for the caller. Only administrators may name another.
	User  UserName `json:"user,omitempty"`
	Label string   `json:"label,omitempty"`
	// Lifetime is zero for a token that lasts until it is revoked. A join token must have one.
	Lifetime Duration `json:"lifetime_s,omitempty"`
	// Join asks for a token that enrols hosts.
	Join bool `json:"join,omitempty"`
}

// SignInLink lets one browser sign in to the dashboard, as the user who asked for it.
type SignInLink struct {
	// Code goes after "#/sign-in/" in the dashboard's address. It works once.
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
	// URL is where browsers reach the dashboard, if the administrator has said.
	URL string `json:"url,omitempty"`
}
