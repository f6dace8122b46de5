// Package pki is the cluster's certificate authority, and identifies the other end of a TLS connection. It keeps no
// list of its own: its callers say who is enrolled or removed.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

// The roles, as a certificate's organisational unit.
const (
	agentRole      = "agent"
	controllerRole = "controller"
)

var (
	// unixEpoch is the start of the certificates that agents check, since a board without a clock battery boots in 1970.
	unixEpoch = time.Unix(0, 0)
	// noExpiry is the date by which RFC 5280 marks a certificate that does not expire.
	noExpiry = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

// NewKey returns a private key in PKCS #8 form.
func NewKey() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

func parseKey(der []byte) (crypto.Signer, error) {
	key, err := x509.ParsePKCS8PrivateKey(der)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.Join(errors.New("a private key cannot be read"), err)
}

// NewCharter makes the CA and the first generation of a new cluster.
func NewCharter(sealer *seal.Key) (state.Charter, error) {
	der, err := NewKey()
	if err != nil {
		return state.Charter{}, err
	}
	key, err := parseKey(der)
	if err != nil {
		return state.Charter{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Hepor CA"}, NotBefore: unixEpoch, NotAfter: noExpiry,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return state.Charter{Generation: rand.Text(), CA: encode(certificate), SealedCAKey: sealer.Seal(seal.CAKey, der)}, err
}

func encode(certificate []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

// Authority signs certificates.
type Authority struct {
	generation  string
	certificate *x509.Certificate
	key         crypto.Signer
	pool        *x509.CertPool
}

// Open unseals a charter's CA. With another cluster's key it fails with seal.ErrWrongKey.
func Open(charter state.Charter, sealer *seal.Key) (*Authority, error) {
	der, err := sealer.Open(seal.CAKey, charter.SealedCAKey)
	if err != nil {
		return nil, err
	}
	a := &Authority{generation: charter.Generation, pool: x509.NewCertPool()}
	a.key, err = parseKey(der)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode([]byte(charter.CA))
	if block == nil {
		return nil, errors.New("the CA's certificate is not PEM")
	}
	a.certificate, err = x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read the CA's certificate: %w", err)
	}
	a.pool.AddCert(a.certificate)
	return a, nil
}

// Fingerprint returns the SHA-256 of the CA's certificate.
func (a *Authority) Fingerprint() string { return digest(a.certificate.Raw) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// SignAgent implements core.Core.SignAgent.
func (a *Authority) SignAgent(host protocol.HostName, csr string, lifetime time.Duration) (string, string, error) {
	block, _ := pem.Decode([]byte(csr))
	if block == nil {
		return "", "", protocol.Invalid.Errorf("the certificate request is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err == nil {
		err = request.CheckSignature()
	}
	if err != nil {
		return "", "", protocol.Invalid.Errorf("the certificate request is not valid: %v", err)
	}
	now := time.Now()
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: string(host), OrganizationalUnit: []string{agentRole}},
		// The controller that checks it may have a slower clock.
		NotBefore: now.Add(-lifetime / 10), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.certificate, request.PublicKey, a.key)
	if err != nil {
		return "", "", protocol.Invalid.Errorf("the certificate request's key cannot be used: %v", err)
	}
	signed, err := x509.ParseCertificate(der)
	if err != nil {
		return "", "", err
	}
	return encode(der), KeyOf(signed), nil
}

// KeyOf returns the SHA-256 of a certificate's public key.
func KeyOf(certificate *x509.Certificate) string { return digest(certificate.RawSubjectPublicKeyInfo) }

// HostOf returns the host that a verified certificate was signed for, and false if it is not an agent's.
func HostOf(certificate *x509.Certificate) (protocol.HostName, bool) {
	return protocol.HostName(certificate.Subject.CommonName), hasRole(certificate, agentRole)
}

func hasRole(certificate *x509.Certificate, role string) bool {
	return slices.Equal(certificate.Subject.OrganizationalUnit, []string{role})
}
