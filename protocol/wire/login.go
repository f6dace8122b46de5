package wire

import (
	"math"

	"github.com/heporcloud/hepor/protocol"
)

// LoginSocket is where a login host's agent listens. It answers each connection with one LoginReply for the peer.
const LoginSocket = "/run/hepor/login.sock"

// LoginRequest asks for a token for a Unix user whom a login host's agent has identified.
type LoginRequest struct {
	Account string   `json:"account"`
	UID     uint32   `json:"uid"`
	Groups  []string `json:"groups"`
	// Kind is empty if the agent is of release 1.
	Kind AccountKind `json:"kind,omitempty" since:"2"`
	// Local is set if the account and all its groups are in the host's own files, so that no outage can hide them.
	Local bool `json:"local,omitempty" since:"2"`
}

// AccountKind says whom a Unix account is for, by the rules of its host.
type AccountKind string

// The kinds.
const (
	PersonalAccount AccountKind = "personal"
	SystemAccount   AccountKind = "system"
)

// UsualMinUID is the lowest user ID of a person, on a host that sets no other.
const UsualMinUID = 1000

// IsSystem reports whether the account is a service's, or nobody's.
func (r *LoginRequest) IsSystem() bool {
	nobody := r.Account == "nobody" || r.UID == math.MaxUint16-1 || r.UID == math.MaxUint16 || r.UID >= math.MaxUint32-1
	return nobody || r.UID == 0 || r.Kind == SystemAccount || r.Kind != PersonalAccount && r.UID < UsualMinUID
}

// LoginReply holds what goes into a client file.
type LoginReply struct {
	Error       *protocol.Error      `json:"error,omitempty"`
	User        protocol.UserName    `json:"user,omitempty"`
	Token       string               `json:"token,omitempty"`
	CA          string               `json:"ca,omitempty"`
	Controllers []protocol.Endpoints `json:"controllers,omitempty"`
}
