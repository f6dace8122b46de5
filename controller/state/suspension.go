package state

import (
	"slices"

	"github.com/heporcloud/hepor/protocol"
)

// Suspension disables every token of a restored state, and logins, until ResumeAccess: some users may have been removed
// after the backup. Tokens made during it work.
type Suspension struct {
	// Tokens are sorted hashes.
	Tokens []string `json:"tokens,omitempty"`
}

// Suspended reports whether a token is one of a restored state that no administrator has accepted yet.
func (a *Access) Suspended(token *Token) bool {
	if a.Suspension == nil {
		return false
	}
	_, listed := slices.BinarySearch(a.Suspension.Tokens, token.Hash)
	return listed
}

// SuspendedError is the refusal of what a Suspension covers. The subject completes "... suspended".
func SuspendedError(subject string) *protocol.Error {
	return protocol.Unauthenticated.Errorf(`%s suspended since the cluster was restored; an administrator ends that `+
		`with "hepor restore resume access", and "hepor controller client-file" lets in a holder of the seal key`, subject)
}

func (a *Access) suspend() {
	a.Suspension = &Suspension{}
	for i := range a.Tokens {
		a.Suspension.Tokens = append(a.Suspension.Tokens, a.Tokens[i].Hash)
	}
}

// ResumeAccess ends a Suspension. Tokens that were revoked during it stay so.
type ResumeAccess struct{}

func (*ResumeAccess) apply(s *State) *protocol.Error {
	if s.Access.Suspension != nil {
		s.Access.Suspension = nil
		s.emitAudit(protocol.EventAccessResumed, "", "resumed the tokens and logins that the restore had suspended")
	}
	return nil
}
