package controller

import (
	"time"

	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/protocol"
)

// credentials are a controller's keys and certificates.
type credentials struct {
	key       *seal.Key
	ca        string
	authority *pki.Authority
	identity  *pki.Controller
	// agentLifetime is that of the certificates that SignAgent makes.
	agentLifetime time.Duration
}

// openCredentials unseals the CA and the controller's own key. Peers whose key is removed are refused.
func openCredentials(f *folder, key *seal.Key, removed func(key string) bool) (*credentials, error) {
	authority, err := pki.Open(f.identity.Charter, key)
	if err != nil {
		return nil, err
	}
	private, err := key.Open(seal.ControllerKey, f.identity.Key)
	if err != nil {
		return nil, err
	}
	identity, err := authority.Controller(f.identity.Name, private, removed)
	if err != nil {
		return nil, err
	}
	return &credentials{
		key: key, ca: f.identity.Charter.CA, authority: authority, identity: identity,
		agentLifetime: f.config.AgentCertificate.Std(),
	}, nil
}

// Key implements core.Core.
func (c *credentials) Key() *seal.Key { return c.key }

// CA implements core.Core.
func (c *credentials) CA() string { return c.ca }

// Fingerprint implements core.Core.
func (c *credentials) Fingerprint() string { return c.authority.Fingerprint() }

// SignAgent implements core.Core.
func (c *credentials) SignAgent(host protocol.HostName, csr string) (certificate, key string, err error) {
	return c.authority.SignAgent(host, csr, c.agentLifetime)
}
