package client

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// cluster starts servers under one CA.
type cluster struct {
	t           *testing.T
	ca          string
	certificate tls.Certificate
}

func newCluster(t *testing.T) *cluster {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{protocol.ServerName}, NotAfter: time.Now().Add(time.Hour)}
	signed := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return &cluster{
		t: t, ca: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		certificate: tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: private},
	}
}

func (c *cluster) serve(handler http.HandlerFunc) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{c.certificate}}
	server.StartTLS()
	c.t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// paused returns an address at which the kernel accepts connections that nobody serves.
func (c *cluster) paused() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	c.t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func (c *cluster) gone() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func (c *cluster) client(addresses ...string) *Client {
	client := must(New(Config{Addresses: addresses, CA: c.ca, Token: "token"}))
	*client.timing = timing{connect: time.Minute, stagger: time.Minute, answer: time.Minute, election: time.Minute}
	c.t.Cleanup(client.Close)
	return client
}

func reply[T any](status int, body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

var (
	leading   = reply(http.StatusOK, protocol.Status{Leader: "here"})
	electing  = reply(http.StatusServiceUnavailable, protocol.Unavailable.Errorf("no leader"))
	forbidden = reply(http.StatusForbidden, protocol.Forbidden.Errorf("no"))
)

func crashing(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func codeOf(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestFailsOverPastEachKindOfBrokenController(t *testing.T) {
	c := newCluster(t)
	hanging := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for kind, broken := range map[string]string{
		"gone": c.gone(), "paused": c.paused(), "hanging": c.serve(hanging), "crashing": c.serve(crashing),
		"cut off": c.serve(electing), "foreign": newCluster(t).serve(forbidden),
	} {
		client := c.client(broken, c.serve(leading))
		client.timing.stagger, client.timing.answer = 100*time.Millisecond, 300*time.Millisecond
		if status, err := client.Status(t.Context()); err != nil || status.Leader != "here" {
			t.Errorf("past one that is %s: %v", kind, err)
		}
	}
}

func TestEachRetryOfASubmitHasTheSameKey(t *testing.T) {
	c, keys := newCluster(t), make(chan string, 4)
	noting := func(next http.HandlerFunc) string {
		return c.serve(func(w http.ResponseWriter, r *http.Request) {
			keys <- r.Header.Get(protocol.IdempotencyHeader)
			next(w, r)
		})
	}
	client := c.client(noting(crashing), noting(electing), noting(reply(http.StatusOK, protocol.Submitted{ID: 7})))
	for range 2 {
		if id, err := client.Submit(t.Context(), protocol.JobSpec{Script: "true"}); id != 7 {
			t.Fatal(err)
		}
	}
	if got := []string{<-keys, <-keys, <-keys, <-keys}; len(slices.Compact(slices.Clone(got))) != 2 || got[0] != got[2] {
		t.Errorf("three tries and another job had the keys %q", got)
	}
}

func TestARefusalIsNotRetried(t *testing.T) {
	c := newCluster(t)
	if _, err := c.client(c.serve(forbidden), c.serve(leading)).Status(t.Context()); codeOf(err) != protocol.Forbidden {
		t.Errorf("got %v", err)
	}
}

func TestNoControllerIsAnErrorThatNamesEachCause(t *testing.T) {
	c := newCluster(t)
	gone, foreign := c.gone(), newCluster(t).serve(leading)
	_, err := c.client(gone, foreign).Status(t.Context())
	for _, words := range []string{gone + ": connect: connection refused", foreign + ": its certificate is not from"} {
		if codeOf(err) != protocol.Unavailable || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	client := c.client(c.serve(electing))
	client.timing.election = 50 * time.Millisecond
	_, err = client.Status(t.Context())
	if codeOf(err) != protocol.Unavailable || !strings.Contains(err.Error(), "no leader") {
		t.Errorf("got %v", err)
	}
}

func TestWhyTheClusterIsUnavailableHasACode(t *testing.T) {
	c := newCluster(t)
	for address, want := range map[string]error{
		c.gone(): nil, c.serve(crashing): nil, newCluster(t).serve(leading): ErrCertificate, c.serve(electing): ErrNoDecision,
	} {
		client := c.client(address)
		client.timing.election = 0
		_, err := client.Status(t.Context())
		if codeOf(err) != protocol.Unavailable || !errors.Is(errors.Unwrap(err), want) {
			t.Errorf("%v has the cause %v, want %v", err, errors.Unwrap(err), want)
		}
	}
}

func TestWaitsForALoneControllerThatIsStartingAgain(t *testing.T) {
	c := newCluster(t)
	server, hellos := httptest.NewUnstartedServer(leading), new(atomic.Int32)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.TLS = &tls.Config{
		Certificates: []tls.Certificate{c.certificate},
		GetConfigForClient: func(*tls.ClientHelloInfo) (config *tls.Config, err error) {
			if hellos.Add(1) < 3 {
				err = errors.New("starting")
			}
			return config, err
		},
	}
	server.StartTLS()
	defer server.Close()
	client := c.client(server.Listener.Addr().String())
	client.timing.restart = time.Minute
	if _, err := client.Status(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestALeaderOfRelease1HasCutOutputThatReachesTheLimit(t *testing.T) {
	for size, want := range map[protocol.Bytes]int{protocol.MaxOutput - 1: 0, protocol.MaxOutput: 1} {
		c, cuts := newCluster(t), 0
		last := protocol.Output{State: protocol.Succeeded, Next: protocol.OutputPosition{Attempt: 1, Stdout: size}}
		to := OutputOptions{Lost: func(int, protocol.OutputLoss) { cuts++ }}
		err := c.client(c.serve(reply(http.StatusOK, last))).Output(t.Context(), 1, 0, to)
		incomplete, is := errors.AsType[*IncompleteError](err)
		if cuts != want || is != (want > 0) || is && incomplete.Losses[0].Cause != protocol.LossLimit || !is && err != nil {
			t.Errorf("%d bytes: told of %d cuts, and got %v", size, cuts, err)
		}
	}
}

func TestLearnsOfControllersThatJoinedLater(t *testing.T) {
	c, calls := newCluster(t), new(atomic.Int32)
	later := c.serve(leading)
	client := c.client(c.serve(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) > 1 {
			crashing(w, r)
		}
		w.Header().Set(protocol.ControllersHeader, later)
	}))
	must(client.Status(t.Context()))
	if status := must(client.Status(t.Context())); status.Leader != "here" || client.Controllers()[0] != later {
		t.Errorf("got %+v from %v", status, client.Controllers())
	}
}

func TestAPatientStreamResumesByOffset(t *testing.T) {
	const printed = "0123456789"
	c, calls := newCluster(t), new(atomic.Int32)
	client := c.client(c.serve(func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.URL.Query().Get("stdout"))
		part := protocol.Output{
			Stdout: []byte(printed[offset : offset+2]),
			Next:   protocol.OutputPosition{Attempt: 1, Stdout: protocol.Bytes(offset + 2)},
		}
		if offset+2 == len(printed) {
			part.State = protocol.Succeeded
		}
		if calls.Add(1)%3 != 0 { // it dies halfway through two answers of three
			_, _ = w.Write(must(json.Marshal(part))[:20])
			w.(http.Flusher).Flush()
			crashing(w, r)
		}
		reply(http.StatusOK, part)(w, r)
	}))
	client.timing.election = -time.Minute
	var got strings.Builder
	to := OutputOptions{Stdout: &got, Follow: true}
	if err := client.Output(t.Context(), 1, 0, to); codeOf(err) != protocol.Unavailable {
		t.Errorf("without patience: %v", err)
	}
	if err := client.Patient(func(error) {}).Output(t.Context(), 1, 0, to); err != nil || got.String() != printed {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestABackupThatBreaksOffIsNotWrittenTwice(t *testing.T) {
	c := newCluster(t)
	var got strings.Builder
	err := c.client(c.serve(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "half")
		w.(http.Flusher).Flush()
		crashing(w, r)
	})).Backup(t.Context(), &got)
	if err == nil || got.String() != "half" {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestFindingTheClientFile(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv(ConfigVariable, "")
	if _, err := Find(); err == nil || !strings.Contains(err.Error(), "hepor login") {
		t.Errorf("with no file: %v", err)
	}
	named := filepath.Join(t.TempDir(), "named.yaml")
	if err := os.WriteFile(named, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(must(DevDir()), "client.yaml"), must(DefaultPath()), named} {
		if path == named {
			t.Setenv(ConfigVariable, named)
		}
		config := Config{Addresses: []string{"head"}, CA: newCluster(t).ca, Token: path}
		if err := config.Save(path); err != nil {
			t.Fatal(err)
		}
		if found, mode := must(Find()), must(os.Stat(path)).Mode(); !reflect.DeepEqual(found, config) || mode != 0o600 {
			t.Errorf("found %s, and %s has the mode %v", found.Token, path, mode)
		}
	}
	if got := must(New(must(Find()))).Addresses(); got[0] != "head:7420" {
		t.Errorf("a bare host name became %v", got)
	}
}

func TestAQueryLeavesOutZerosButNotAHostNamedZero(t *testing.T) {
	c := newCluster(t)
	client := c.client(c.serve(func(w http.ResponseWriter, r *http.Request) {
		reply(http.StatusOK, []protocol.Event{{Message: r.URL.RawQuery}})(w, r)
	}))
	events := must(client.Events(t.Context(), EventQuery{Host: "0", User: "false"}))
	if asked, want := events[0].Message, "host=0&limit=1000&user=false"; asked != want {
		t.Errorf("asked for %q, want %q", asked, want)
	}
}
