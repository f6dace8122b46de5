package protocol

// LoginSocket is where a login host's agent listens. It answers each connection with one LoginReply for the peer.
const LoginSocket = "/run/hepor/login.sock"

// LoginRequest asks for a token for a Unix user whom a login host's agent has identified.
type LoginRequest struct {
	Account string   `json:"account"`
	UID     uint32   `json:"uid"`
	Groups  []string `json:"groups"`
}

// LoginReply holds what goes into a client file.
type LoginReply struct {
	Error       *Error      `json:"error,omitempty"`
	User        UserName    `json:"user,omitempty"`
	Token       string      `json:"token,omitempty"`
	CA          string      `json:"ca,omitempty"`
	Controllers []Endpoints `json:"controllers,omitempty"`
}
