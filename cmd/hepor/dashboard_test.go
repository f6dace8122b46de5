package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func TestALinkVouchesOnlyForTheClustersOwnCertificate(t *testing.T) {
	serve := func() (server *httptest.Server, ca string) {
		public, private, _ := ed25519.GenerateKey(nil)
		template := &x509.Certificate{DNSNames: []string{protocol.ServerName}, NotAfter: time.Now().Add(time.Hour)}
		signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
		if err != nil {
			t.Fatal(err)
		}
		server = httptest.NewUnstartedServer(nil)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}}
		server.StartTLS()
		t.Cleanup(server.Close)
		return server, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))
	}
	down, otherCA := serve()
	up, ca := serve()
	down.Close()
	addresses := []string{down.Listener.Addr().String(), up.Listener.Addr().String()}
	address, fingerprint := reachableController(t.Context(), addresses, ca)
	if want := fmt.Sprintf("%x", sha256.Sum256(up.Certificate().Raw)); address != addresses[1] || fingerprint != want {
		t.Errorf("got %s with %q, want %s with %s", address, fingerprint, addresses[1], want)
	}
	if _, fingerprint := reachableController(t.Context(), addresses, otherCA); fingerprint != "" {
		t.Error("a stranger's certificate is vouched for")
	}
}
