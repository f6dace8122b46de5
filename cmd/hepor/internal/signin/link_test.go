package signin

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

// mixedListener takes plain HTTP beside TLS, as a controller does from its own machine.
type mixedListener struct {
	net.Listener
	config *tls.Config
}

type peekedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c peekedConn) Read(data []byte) (int, error) { return c.reader.Read(data) }

func (l mixedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	peeked := peekedConn{conn, bufio.NewReader(conn)}
	if first, _ := peeked.reader.Peek(1); string(first) == "G" {
		return peeked, nil
	}
	return tls.Server(peeked, l.config), nil
}

// serveWithOwnCA starts a server whose certificate is its own CA.
func serveWithOwnCA(t *testing.T, plainToo bool) (address, ca, fingerprint string) {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{protocol.ServerName}, NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{signed}, PrivateKey: private}}}
	if plainToo {
		server.Listener = mixedListener{server.Listener, server.TLS}
		server.Start()
	} else {
		server.StartTLS()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		fmt.Sprintf("%x", sha256.Sum256(signed))
}

func TestALinkLeadsOnlyToAController(t *testing.T) {
	stranger, _, _ := serveWithOwnCA(t, true)
	local, ca, _ := serveWithOwnCA(t, true)
	byName := strings.Replace(local, "127.0.0.1", "localhost", 1)
	origin, fingerprint, err := reachableController(t.Context(), []string{stranger, byName}, ca)
	if origin != "http://"+local || fingerprint != "" || err != nil {
		t.Errorf("got %s with %q and %v, want plain HTTP to %s", origin, fingerprint, err, local)
	}
	if origin, _, err := reachableController(t.Context(), []string{stranger}, ca); err == nil {
		t.Errorf("the link leads to a stranger at %s", origin)
	}
}

func TestALinkThroughAForwardedPortComesWithAFingerprint(t *testing.T) {
	forwarded, ca, want := serveWithOwnCA(t, false)
	origin, fingerprint, err := reachableController(t.Context(), []string{forwarded}, ca)
	if origin != "https://"+forwarded || fingerprint != want || err != nil {
		t.Errorf("got %s with %q and %v, want HTTPS to %s with %s", origin, fingerprint, err, forwarded, want)
	}
}
