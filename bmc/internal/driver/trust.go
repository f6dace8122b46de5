package driver

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
)

// Fingerprint is the SHA-256 hash of a certificate.
type Fingerprint [sha256.Size]byte

func (f Fingerprint) String() string { return fmt.Sprintf("%x", f[:]) }

// Trust says which certificates to accept: the pinned one if there is a pin, else those that lead to Roots, which
// when nil are the system's.
type Trust struct {
	Pin   *Fingerprint
	Roots *x509.CertPool
}

// TLSConfig calls seen with every certificate that host presents, trusted or not.
func (t Trust) TLSConfig(host string, seen func(Fingerprint)) *tls.Config {
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection does it instead, since crypto/tls cannot pin.
		VerifyConnection: func(state tls.ConnectionState) error {
			presented := Fingerprint(sha256.Sum256(state.PeerCertificates[0].Raw))
			seen(presented)
			return t.verify(host, presented, state.PeerCertificates)
		},
	}
}

func (t Trust) verify(host string, presented Fingerprint, chain []*x509.Certificate) error {
	if t.Pin != nil {
		if *t.Pin == presented {
			return nil
		}
		return fmt.Errorf("%w: its fingerprint is %v, not the pinned %v; pin it again if it was replaced on purpose",
			ErrUntrusted, presented, *t.Pin)
	}
	options := x509.VerifyOptions{DNSName: host, Roots: t.Roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return fmt.Errorf("%w: %s; give its CA, or pin its fingerprint %v",
			ErrUntrusted, Printable(err.Error()), presented)
	}
	return nil
}
