package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"

	"github.com/heporcloud/hepor/controller/internal/seal"
)

// JoinName is the TLS server name under which a controller asks to join.
const JoinName = "join.hepor"

// ForKeyHolders dials and serves those who hold the same seal key. Each end derives one key pair from it, and trusts
// only that pair.
func ForKeyHolders(sealer *seal.Key) (*tls.Config, error) {
	key := sealer.Signer()
	template := &x509.Certificate{
		DNSNames: []string{JoinName}, NotBefore: unixEpoch, NotAfter: noExpiry, KeyUsage: x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	own, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: JoinName, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth:   tls.RequireAnyClientCert,
		// The handshake proves that the other end holds its certificate's key, which VerifyConnection pins.
		InsecureSkipVerify: true, //nolint:gosec // as above
		VerifyConnection: func(connection tls.ConnectionState) error {
			if len(connection.PeerCertificates) == 0 || KeyOf(connection.PeerCertificates[0]) != KeyOf(own) {
				return seal.ErrWrongKey
			}
			return nil
		},
	}, nil
}
