package wire

import "github.com/heporcloud/hepor/protocol"

// AccountsQuery asks the leader which Unix accounts a login host is to look up next.
type AccountsQuery struct {
	// After is the Next of the answer before.
	After protocol.UserName `json:"after,omitempty"`
}

// AccountsPage answers an AccountsQuery.
type AccountsPage struct {
	Error    *protocol.Error `json:"error,omitempty"`
	Accounts []string        `json:"accounts,omitempty"`
	// Next is empty on the last page.
	Next protocol.UserName `json:"next,omitempty"`
	// Asked is the leader's time in Unix milliseconds, which the report repeats.
	Asked int64 `json:"asked_ms,omitempty"`
}

// Directory is what a login host knows of the state of its LDAP, NIS or other source of accounts. Such a source answers
// "no such account" while it is down, so that answer can be trusted only if Directory has one of the two values.
type Directory string

// The known states.
const (
	// NoDirectory means that all accounts and groups are in the host's own files.
	NoDirectory Directory = "none"
	// DirectoryUp means that an account or a group has just been found there.
	DirectoryUp Directory = "up"
)

// AccountsReport is what a login host has found out about some accounts of a page. It leaves out a failed look-up.
type AccountsReport struct {
	Asked     int64          `json:"asked_ms,omitempty" since:"2"`
	Directory Directory      `json:"directory,omitempty" since:"2"`
	Accounts  []AccountState `json:"accounts,omitempty" since:"2"`
}

// AccountState is a Unix account as it would log in now.
type AccountState struct {
	LoginRequest
	// Missing is set for an account that was not found. Deleted adds that the agent has seen it leave /etc/passwd,
	// unlike one that is still to be made on a host that is being set up.
	Missing bool `json:"missing,omitempty" since:"2"`
	Deleted bool `json:"deleted,omitempty" since:"2"`
}

// AccountsAck answers an AccountsReport.
type AccountsAck struct {
	Error *protocol.Error `json:"error,omitempty"`
}
