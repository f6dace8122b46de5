package api

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

const here = protocol.Arch(runtime.GOARCH)

// testCluster is a cluster with one emulated host, h1, and one controller.
type testCluster struct {
	*fakeReplica
	t           *testing.T
	certificate tls.Certificate
	first       *node
	adminToken  string
	admin       *client.Client
}

type node struct {
	*Server
	protocol.Endpoints
	http *httptest.Server
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTestCluster(t *testing.T, adjust ...func(*limits)) *testCluster {
	t.Parallel()
	l := &testCluster{fakeReplica: newFakeReplica(), t: t}
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{protocol.ServerName}, NotAfter: time.Now().Add(time.Hour)}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	l.certificate = tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private}
	l.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))

	l.first = l.start("c1", adjust...)
	l.elect(l.first.Endpoints)
	l.adminToken = must(FirstToken(t.Context(), l.first.core))
	l.admin = l.client(l.adminToken, l.first)
	l.boot("h1", here, true)
	return l
}

func (l *testCluster) start(name string, adjust ...func(*limits)) *node {
	n := &node{http: httptest.NewUnstartedServer(nil)}
	n.Endpoints = protocol.Endpoints{Name: name, API: n.http.Listener.Addr().String()}
	replica := &fakeCore{fakeReplica: l.fakeReplica, self: n.Endpoints}
	n.Server = New(Options{Core: replica, Log: slog.New(slog.DiscardHandler)})
	for _, change := range adjust {
		change(&n.limits)
	}
	n.http.Config.Handler, n.http.TLS = n.Server, &tls.Config{Certificates: []tls.Certificate{l.certificate}}
	n.http.StartTLS()
	l.t.Cleanup(n.http.Close)
	return n
}

func (l *testCluster) elect(leader protocol.Endpoints) { l.change(func() { l.leader = leader }) }

func (l *testCluster) client(token string, at *node) *client.Client {
	c := must(client.New(client.Config{Addresses: []string{at.API}, CA: l.ca, Token: token}))
	l.t.Cleanup(c.Close)
	return c
}

// token adds a user whose account has their name.
func (l *testCluster) token(name protocol.UserName, role protocol.Role) string {
	l.ok(l.admin.AddUser(l.t.Context(), protocol.User{Name: name, Role: role, Account: string(name)}))
	return must(l.admin.CreateToken(l.t.Context(), protocol.TokenRequest{User: name})).Secret
}

func (l *testCluster) user(name protocol.UserName) *client.Client {
	return l.client(l.token(name, protocol.RoleUser), l.first)
}

// raw sends one request as curl would, and returns the answer's body and its refusal, if it is one.
func (n *node) raw(token, method, path, text string) (string, error) {
	request := httptest.NewRequest(method, path, strings.NewReader(text))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	recorder := httptest.NewRecorder()
	n.ServeHTTP(recorder, request)
	answer := must(io.ReadAll(recorder.Body))
	if recorder.Code < http.StatusBadRequest {
		return string(answer), nil
	}
	var refused refusal
	if json.Unmarshal(answer, &refused) != nil || refused.GetStatus() != recorder.Code {
		return string(answer), errors.New(http.StatusText(recorder.Code) + " without a matching code")
	}
	return string(answer), (*protocol.Error)(&refused)
}

func (l *testCluster) ok(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

// refused checks an error's code, and that its message has these words.
func (l *testCluster) refused(err error, code protocol.Code, words string) {
	l.t.Helper()
	if refusal, _ := errors.AsType[*protocol.Error](err); refusal == nil || refusal.Code != code ||
		!strings.Contains(refusal.Message, words) {
		l.t.Errorf("got %#v, want the code %s and the words %q", err, code, words)
	}
}

func failure[T any](_ T, err error) error { return err }

func command(words ...string) protocol.JobSpec { return protocol.JobSpec{Command: words} }
