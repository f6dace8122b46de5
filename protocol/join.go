package protocol

import "strings"

// ServerName is in every controller's certificate. Clients verify it in place of an address, which may change.
const ServerName = "controller.hepor"

// Routes of the HTTP API that an agent uses. Neither needs a user's token.
const (
	// JoinPath takes a JoinRequest and returns Credentials.
	JoinPath = "/v1/agents/join"
	// RenewPath takes a JoinRequest without a Secret and returns Credentials. The request's key must be the enrolled one,
	// which proves the host even after its certificate has expired.
	RenewPath = "/v1/agents/renew"
)

// JoinToken lets machines enrol until it expires. As text it is hepor1.CA.SECRET.
type JoinToken struct {
	// CA is the SHA-256 of the CA's certificate, in hex. Controllers send that certificate in their TLS chain.
	CA     string
	Secret string
}

const joinTokenPrefix = "hepor1"

func (t JoinToken) String() string { return joinTokenPrefix + "." + t.CA + "." + t.Secret }

// UnmarshalText reads a token.
func (t *JoinToken) UnmarshalText(text []byte) error {
	part := strings.Split(strings.TrimSpace(string(text)), ".")
	if len(part) != 3 || part[0] != joinTokenPrefix || len(part[1]) != 64 || part[2] == "" {
		return Invalid.Errorf(`that is not a whole join token; "hepor join-token" on a controller makes one`)
	}
	*t = JoinToken{CA: part[1], Secret: part[2]}
	return nil
}

// JoinRequest asks for a host's certificate.
type JoinRequest struct {
	Secret  string    `json:"secret,omitempty"`
	Host    HostName  `json:"host"`
	Machine MachineID `json:"machine"`
	// CSR is a PEM certificate request. Only its key and signature count.
	CSR string `json:"csr"`
}

// Credentials let an agent onto the bus. It connects by mutual TLS, with its MachineID as the NATS user name.
type Credentials struct {
	Certificate string      `json:"certificate"`
	CA          string      `json:"ca"`
	Controllers []Endpoints `json:"controllers"`
}
