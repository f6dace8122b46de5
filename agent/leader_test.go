package agent_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

const hostName protocol.HostName = "host-1"

const secret = "open-sesame"

// leader plays the controller for one host, on a real NATS server and a real HTTPS server with a CA of its own.
type leader struct {
	t     testing.TB
	ca    tls.Certificate
	own   tls.Certificate
	api   *httptest.Server
	bus   *server.Server
	ready chan struct{} // receives after each Report

	mu      sync.Mutex
	conn    *nats.Conn
	busPort int
	// machine and key are the enrolled ones. Certificates last for life.
	machine  protocol.MachineID
	key      *ecdsa.PublicKey
	life     time.Duration
	renewals int

	desired wire.Desired
	// unresponsive has the leader take reports without answering.
	unresponsive bool
	report       wire.Report
	stats        []protocol.Stats
	specs        map[protocol.AttemptID]wire.SpecReply
	fetches      int
	output       map[spoolKey][]byte
	// outputError, if set, answers every chunk.
	outputError *protocol.Error
	lastAttempt protocol.AttemptID
	// grant goes with the attempts that are placed next.
	grant protocol.Grant
}

type spoolKey struct {
	attempt protocol.AttemptID
	stream  protocol.Stream
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newLeader(t testing.TB) *leader {
	l := &leader{
		t: t, life: time.Hour, busPort: server.RANDOM_PORT, ready: make(chan struct{}, 1),
		specs: map[protocol.AttemptID]wire.SpecReply{}, output: map[spoolKey][]byte{},
		desired: wire.Desired{
			Version: wire.Version, Stamp: wire.Stamp{Term: 1, Revision: 1},
			Config: wire.AgentConfig{Heartbeat: protocol.Duration(100 * time.Millisecond), Curve: protocol.Curve{50, 150}},
		},
	}
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	root := &x509.Certificate{
		Subject: pkix.Name{CommonName: "CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der := must(x509.CreateCertificate(rand.Reader, root, root, &key.PublicKey, key))
	l.ca = tls.Certificate{PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
	key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	l.own = tls.Certificate{PrivateKey: key, Certificate: [][]byte{l.issue(protocol.ServerName, &key.PublicKey), der}}

	l.api = httptest.NewUnstartedServer(http.HandlerFunc(l.enrol))
	l.api.TLS, l.api.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{l.own}}, log.New(io.Discard, "", 0)
	l.api.StartTLS()
	t.Cleanup(l.api.Close)
	l.startBus()
	t.Cleanup(l.stopBus)
	return l
}

func (l *leader) issue(name string, key *ecdsa.PublicKey) []byte {
	return must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name},
		NotBefore: time.Now().Add(min(l.life, 0) - time.Minute), NotAfter: time.Now().Add(l.life),
	}, l.ca.Leaf, key, l.ca.PrivateKey))
}

func (l *leader) token() protocol.JoinToken {
	return protocol.JoinToken{CA: fmt.Sprintf("%x", sha256.Sum256(l.ca.Leaf.Raw)), Secret: secret}
}

func (l *leader) address() string { return l.api.Listener.Addr().String() }

func (l *leader) endpoints() []protocol.Endpoints {
	return []protocol.Endpoints{{Name: "controller-1", API: l.address(), Bus: fmt.Sprintf("127.0.0.1:%d", l.busPort)}}
}

func (l *leader) enrol(w http.ResponseWriter, r *http.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var request protocol.JoinRequest
	_ = json.NewDecoder(r.Body).Decode(&request)
	block, _ := pem.Decode([]byte(request.CSR))
	key, _ := must(x509.ParseCertificateRequest(block.Bytes)).PublicKey.(*ecdsa.PublicKey)
	refusal := ""
	switch renewal := r.URL.Path == protocol.RenewPath; {
	case !renewal && request.Secret != secret:
		refusal = "the join token has expired"
	case !renewal:
		l.machine, l.key = request.Machine, key
	case !key.Equal(l.key):
		refusal = "that is not the enrolled key"
	case request.Machine != l.machine:
		refusal = "this disk is a clone"
	default:
		l.renewals++
	}
	if refusal != "" {
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(protocol.Forbidden.Errorf("%s", refusal))
		return
	}
	text := func(der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	_ = json.NewEncoder(w).Encode(protocol.Credentials{
		Certificate: text(l.issue(string(request.Host), key)), CA: text(l.ca.Leaf.Raw), Controllers: l.endpoints(),
	})
}

// Check admits the leader itself, and the enrolled machine to its own subjects.
func (l *leader) Check(client server.ClientAuthentication) bool {
	if client.GetTLSConnectionState() == nil {
		return true
	}
	client.RegisterUser(&server.User{Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: []string{wire.Topic(">").From(hostName)}},
		Subscribe: &server.SubjectPermission{Allow: []string{wire.Topic(">").To(hostName)}},
	}})
	return get(l, func() bool { return client.GetOpts().Username == string(l.machine) })
}

func (l *leader) startBus() {
	clients := x509.NewCertPool()
	clients.AddCert(l.ca.Leaf)
	l.bus = must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: get(l, func() int { return l.busPort }), NoSigs: true, NoLog: true,
		CustomClientAuthentication: l, TLSTimeout: 30, AuthTimeout: 30,
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{l.own}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	}))
	l.bus.Start()
	if !l.bus.ReadyForConnections(time.Minute) {
		l.t.Fatal("the bus did not start")
	}
	conn := must(nats.Connect("", nats.InProcessServer(l.bus), nats.NoReconnect(), nats.Timeout(time.Minute),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	l.with(func() { l.conn, l.busPort = conn, l.bus.Addr().(*net.TCPAddr).Port })
	serve(l, wire.TopicReport, l.takeReport)
	serve(l, wire.TopicOutput, l.takeOutput)
	serve(l, wire.TopicStats, func(s protocol.Stats) bool { l.stats = append(l.stats, s); return true })
	serve(l, wire.TopicSpec, func(r wire.SpecRequest) wire.SpecReply {
		l.fetches++
		return l.specs[r.Attempt]
	})
	serve(l, wire.TopicLogin, func(r wire.LoginRequest) wire.LoginReply {
		return wire.LoginReply{User: protocol.UserName(r.Account), Token: fmt.Sprint(r.UID, r.Groups)}
	})
}

func (l *leader) stopBus() {
	l.bus.Shutdown()
	l.bus.WaitForShutdown()
}

func serve[Request, Reply any](l *leader, topic wire.Topic, handle func(Request) Reply) {
	must(l.conn.Subscribe(topic.From(hostName), func(m *nats.Msg) {
		var request Request
		if err := json.Unmarshal(m.Data, &request); err != nil {
			l.t.Errorf("read a message on %s: %v", topic, err)
		}
		if reply := get(l, func() Reply { return handle(request) }); m.Reply != "" {
			_ = m.Respond(must(json.Marshal(reply)))
		}
	}))
}

func send[T any](l *leader, topic wire.Topic, message T) {
	_ = l.conn.Publish(topic.To(hostName), must(json.Marshal(message)))
}

func (l *leader) takeReport(report wire.Report) bool {
	if report.Serial.Compare(l.report.Serial) >= 0 {
		l.report = report
	}
	if !l.unresponsive {
		l.desired.Boot, l.desired.Seen = l.report.Boot, l.report.Serial
		send(l, wire.TopicDesired, l.desired)
	}
	select {
	case l.ready <- struct{}{}:
	default:
	}
	return true
}

func (l *leader) takeOutput(chunk wire.OutputChunk) wire.OutputAck {
	key := spoolKey{chunk.Attempt, chunk.Stream}
	if held := int(chunk.Offset); l.outputError == nil && held == len(l.output[key]) {
		l.output[key] = append(l.output[key], chunk.Data...)
	}
	return wire.OutputAck{Error: l.outputError, Held: protocol.Bytes(len(l.output[key]))}
}

func (l *leader) with(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f()
}

func get[T any](l *leader, f func() T) (value T) {
	l.with(func() { value = f() })
	return value
}

// until waits for a condition on the leader's fields.
func (l *leader) until(what string, holds func() bool) {
	l.t.Helper()
	testenv.Eventually(l.t, what, func() bool { return get(l, holds) })
}

// change sends a new Desired.
func (l *leader) change(edit func(*wire.Desired)) {
	l.with(func() {
		edit(&l.desired)
		l.desired.Stamp.Revision++
		send(l, wire.TopicDesired, l.desired)
	})
}

func (l *leader) obeyed() {
	l.t.Helper()
	l.until("the agent obeys", func() bool { return l.report.Obeyed == l.desired.Stamp })
}

// awaitHeartbeats waits for some more heartbeats, and returns the last.
func (l *leader) awaitHeartbeats(count int) protocol.Stats {
	l.t.Helper()
	count += get(l, func() int { return len(l.stats) })
	l.until("heartbeats arrive", func() bool { return len(l.stats) >= count })
	return get(l, func() protocol.Stats { return l.stats[count-1] })
}

func shell(script string) protocol.JobSpec {
	return protocol.JobSpec{Command: []string{"sh", "-c", script}}
}

// place puts a job's one task on the host, to run as the agent's own account.
func (l *leader) place(spec protocol.JobSpec) protocol.AttemptID {
	return l.placeAs(wire.SpecReply{Spec: spec})
}

func (l *leader) placeAs(reply wire.SpecReply) (id protocol.AttemptID) {
	reply.Spec = reply.Spec.WithDefaults(protocol.AMD64)
	l.change(func(d *wire.Desired) {
		l.lastAttempt++
		id = l.lastAttempt
		for task := range reply.Spec.Tasks {
			l.lastAttempt = id + protocol.AttemptID(task)
			l.specs[l.lastAttempt] = reply
			d.Attempts = append(d.Attempts, wire.Assignment{
				ID: l.lastAttempt, Job: protocol.JobID(100 + id), Task: task, Spec: "hash", Lease: reply.Spec.Lease,
				Platform: reply.Spec.Platforms[0], TimeLimit: reply.Spec.TimeLimit, Devices: l.grant,
			})
		}
	})
	return id
}

func (l *leader) stop(id protocol.AttemptID) {
	l.change(func(d *wire.Desired) {
		d.Attempts[slices.IndexFunc(d.Attempts, func(a wire.Assignment) bool { return a.ID == id })].Stop = true
	})
}

func (l *leader) drop(id protocol.AttemptID) {
	l.change(func(d *wire.Desired) {
		d.Attempts = slices.DeleteFunc(d.Attempts, func(a wire.Assignment) bool { return a.ID == id })
	})
}

// attempt needs the lock.
func (l *leader) attempt(id protocol.AttemptID) wire.AttemptReport {
	for _, attempt := range l.report.Attempts {
		if attempt.ID == id {
			return attempt
		}
	}
	return wire.AttemptReport{}
}

func (l *leader) pid(id protocol.AttemptID) int {
	l.t.Helper()
	l.until("the attempt starts", func() bool { return l.attempt(id).Started })
	return get(l, func() int { return l.attempt(id).PID })
}

// finished is what the leader had of an attempt when its result came.
type finished struct {
	protocol.Result
	energy         protocol.Energy
	stdout, stderr string
}

func (l *leader) finished(id protocol.AttemptID) (f finished) {
	l.t.Helper()
	l.until("the attempt has a result", func() bool {
		attempt := l.attempt(id)
		if attempt.Result != nil {
			f = finished{*attempt.Result, attempt.Energy,
				string(l.output[spoolKey{id, protocol.Stdout}]), string(l.output[spoolKey{id, protocol.Stderr}])}
		}
		return attempt.Result != nil
	})
	return f
}

// firstLine waits for a line on a running attempt's standard output.
func (l *leader) firstLine(id protocol.AttemptID) (line string) {
	l.t.Helper()
	l.until("the attempt prints a line", func() bool {
		output := l.output[spoolKey{id, protocol.Stdout}]
		end := slices.Index(output, '\n')
		line = string(output[:max(end, 0)])
		return end >= 0
	})
	return line
}
