package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// PeerName is the TLS server name under which controllers call each other.
const PeerName = "peer.hepor"

const controllerLifetime = 2 * 365 * 24 * time.Hour

// Controller is one controller's certificate. It signs itself a new one whenever half of that one's life is over.
type Controller struct {
	authority *Authority
	name      string
	key       crypto.Signer
	// removed reports whether a key is a removed controller's. Peers are checked against that and not a list of members,
	// since a controller that was down must accept a leader that joined meanwhile.
	removed func(key string) bool
	now     func() time.Time

	mu      sync.Mutex
	current *tls.Certificate
}

// Controller returns the certificate of the controller with this PKCS #8 key.
func (a *Authority) Controller(name string, key []byte, removed func(key string) bool) (*Controller, error) {
	signer, err := parseKey(key)
	if err != nil {
		return nil, err
	}
	c := &Controller{authority: a, name: name, key: signer, removed: removed, now: time.Now}
	_, err = c.certificate()
	return c, err
}

// Key returns state.Member.Key.
func (c *Controller) Key() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return KeyOf(c.current.Leaf)
}

func (c *Controller) certificate() (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	if c.current != nil && now.Add(controllerLifetime/2).Before(c.current.Leaf.NotAfter) {
		return c.current, nil
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{
			CommonName: c.name, OrganizationalUnit: []string{controllerRole}, SerialNumber: c.authority.generation,
		},
		DNSNames: []string{protocol.ServerName, PeerName}, NotBefore: unixEpoch, NotAfter: now.Add(controllerLifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, c.authority.certificate, c.key.Public(), c.authority.key)
	if err != nil {
		return nil, fmt.Errorf("sign the controller's certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	c.current = &tls.Certificate{Certificate: [][]byte{der, c.authority.certificate.Raw}, PrivateKey: c.key, Leaf: leaf}
	return c.current, nil
}

// ForClients serves anybody.
func (c *Controller) ForClients() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.certificate() },
		// A resumed session could carry one listener's trust to another.
		SessionTicketsDisabled: true,
	}
}

// ForAgents serves those who hold a certificate of the CA. Whose it is remains to be checked.
func (c *Controller) ForAgents() *tls.Config {
	config := c.ForClients()
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, c.authority.pool
	return config
}

// ForPeers dials and serves the other controllers, and nobody else.
func (c *Controller) ForPeers() *tls.Config {
	config := c.ForAgents()
	config.MinVersion, config.RootCAs, config.ServerName = tls.VersionTLS13, c.authority.pool, PeerName
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.certificate() }
	config.VerifyConnection = c.CheckPeer
	return config
}

// CheckPeer reports why the other end of a verified connection is not, or no longer, a controller of this cluster.
func (c *Controller) CheckPeer(connection tls.ConnectionState) error {
	if len(connection.VerifiedChains) == 0 {
		return errors.New("the peer has shown no certificate of this cluster")
	}
	switch peer := connection.PeerCertificates[0]; {
	case !hasRole(peer, controllerRole):
		return fmt.Errorf("the certificate of %q is not a controller's", peer.Subject.CommonName)
	case peer.Subject.SerialNumber != c.authority.generation:
		return fmt.Errorf("a restore or recovery has parted this controller from %s; the one that was left behind must "+
			"join again with an empty data folder", peer.Subject.CommonName)
	case c.removed(KeyOf(peer)):
		return fmt.Errorf("the controller %s was removed from the cluster", peer.Subject.CommonName)
	}
	return nil
}
