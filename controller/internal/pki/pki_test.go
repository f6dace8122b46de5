package pki

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newAuthority() *Authority {
	key := seal.NewKey()
	return must(Open(must(NewCharter(key)), key))
}

func TestControllerCertificateRenewsItself(t *testing.T) {
	a := newAuthority()
	c := must(a.Controller("c1", must(NewKey()), func(string) bool { return false }))
	key := c.Key()
	for _, now := range []time.Time{unixEpoch, time.Now(), time.Now().Add(10 * controllerLifetime)} {
		c.now = func() time.Time { return now }
		chain := must(c.certificate())
		_, err := chain.Leaf.Verify(x509.VerifyOptions{Roots: a.pool, DNSName: protocol.ServerName, CurrentTime: now})
		if err != nil || c.Key() != key || digest(chain.Certificate[1]) != a.Fingerprint() {
			t.Errorf("at %v: %v", now, err)
		}
	}
}

func TestAgentGetsNothingThatItAsksFor(t *testing.T) {
	a := newAuthority()
	request := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
		Subject:  pkix.Name{CommonName: "c1", OrganizationalUnit: []string{controllerRole}},
		DNSNames: []string{protocol.ServerName},
	}, must(parseKey(must(NewKey())))))
	sign := func() (string, error) {
		signed, _, err := a.SignAgent("h1", string(pem.EncodeToMemory(&pem.Block{Type: "X", Bytes: request})), time.Hour)
		return signed, err
	}
	block, _ := pem.Decode([]byte(must(sign())))
	certificate := must(x509.ParseCertificate(block.Bytes))
	host, isAgent := HostOf(certificate)
	if host != "h1" || !isAgent || len(certificate.DNSNames) > 0 || time.Until(certificate.NotAfter) > time.Hour {
		t.Errorf("signed %v for %v until %v", certificate.Subject, certificate.DNSNames, certificate.NotAfter)
	}
	request[len(request)-1]++
	if _, err := sign(); err == nil {
		t.Error("signed a request with a bad signature")
	}
}
