package controller

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

var facts = protocol.HostFacts{
	Arch: protocol.AMD64, Model: "test", MHz: 2400,
	Capacity: protocol.Resources{CPU: 4 * protocol.Core, Memory: 8 * protocol.GiB},
}

// fakeAgent speaks the bus's protocol as its test tells it to, and runs nothing.
type fakeAgent struct {
	cluster *cluster
	host    protocol.HostName
	machine protocol.MachineID
	tls     *tls.Config
	conn    *nats.Conn
	// refusals receives what the server refuses the connection.
	refusals chan error
	desired  atomic.Pointer[wire.Desired]
	reports  uint64
}

// certify returns an agent with a certificate of the cluster, and the identity that would enrol it.
func (c *cluster) certify(host protocol.HostName) (*fakeAgent, state.Identity) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	request := must(x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key))
	csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request})
	certificate, digest, err := c.members[0].SignAgent(host, string(csr))
	check(c.t, err)
	block, _ := pem.Decode([]byte(certificate))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.members[0].CA()))
	a := &fakeAgent{cluster: c, host: host, machine: protocol.MachineID("machine-" + host), tls: &tls.Config{
		RootCAs: roots, ServerName: protocol.ServerName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{block.Bytes}, PrivateKey: key}},
	}}
	a.refusals = make(chan error, 100)
	return a, state.Identity{Key: digest, Machine: a.machine}
}

// agent enrols a host and connects it to the first of these controllers that takes it.
func (c *cluster) agent(host protocol.HostName, to ...*running) *fakeAgent {
	a, identity := c.certify(host)
	c.do(&state.Enrol{Host: host, Identity: identity})
	testenv.Eventually(c.t, string(host)+" connects", func() (connected bool) {
		a.conn, _ = a.dial(a.machine, to...)
		return a.conn != nil
	})
	must(a.conn.Subscribe(wire.TopicDesired.To(host), func(message *nats.Msg) {
		var desired wire.Desired
		if json.Unmarshal(message.Data, &desired) == nil {
			a.desired.Store(&desired)
		}
	}))
	return a
}

func (a *fakeAgent) dial(machine protocol.MachineID, to ...*running) (*nats.Conn, error) {
	var urls []string
	for _, r := range to {
		urls = append(urls, "tls://"+r.self.Bus)
	}
	conn, err := nats.Connect(strings.Join(urls, ","), nats.Secure(a.tls), nats.UserInfo(string(machine), ""),
		nats.CustomInboxPrefix(wire.TopicInbox.To(a.host)), nats.DontRandomize(), nats.Timeout(10*time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(20*time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.IgnoreAuthErrorAbort(), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			select {
			case a.refusals <- err:
			default:
			}
		}))
	if err == nil {
		a.cluster.t.Cleanup(conn.Close)
	}
	return conn, err
}

func (a *fakeAgent) nextReport() wire.Report {
	a.reports++
	report := wire.Report{
		Version: wire.Version, Serial: wire.Serial{Life: 1, Count: a.reports},
		Machine: a.machine, Boot: "boot-1", Facts: facts,
	}
	if desired := a.desired.Load(); desired != nil && desired.Boot == report.Boot {
		report.Obeyed = desired.Stamp
	}
	return report
}

// reportUntil sends reports and statistics until the leader wants something that holds.
func (a *fakeAgent) reportUntil(what string, holds func(*wire.Desired) bool) *wire.Desired {
	var desired *wire.Desired
	testenv.Eventually(a.cluster.t, what, func() bool {
		_ = a.conn.Publish(wire.TopicReport.From(a.host), must(json.Marshal(a.nextReport())))
		_ = a.conn.Publish(wire.TopicStats.From(a.host), must(json.Marshal(protocol.Stats{Version: 1, Load: 0.25})))
		desired = a.desired.Load()
		return desired != nil && holds(desired)
	})
	return desired
}

func (a *fakeAgent) boot() {
	a.reportUntil("the boot is seen", func(d *wire.Desired) bool { return d.Boot == "boot-1" && d.Seen.Count > 0 })
}

// take has a job placed on the agent's host.
func (a *fakeAgent) take(job *state.Submit) wire.Assignment {
	a.boot()
	job.Spec.Hosts = []protocol.HostName{a.host}
	a.cluster.do(job)
	return a.reportUntil("a task is placed", func(d *wire.Desired) bool { return len(d.Attempts) > 0 }).Attempts[0]
}

// ask repeats a request until a leader answers it.
func ask[Q, A any](a *fakeAgent, topic wire.Topic, request Q, refusal func(A) *protocol.Error) (reply A) {
	testenv.Eventually(a.cluster.t, "a leader answers", func() bool {
		message, err := a.conn.Request(topic.From(a.host), must(json.Marshal(request)), 2*time.Second)
		reply = *new(A)
		return err == nil && json.Unmarshal(message.Data, &reply) == nil &&
			(refusal(reply) == nil || refusal(reply).Code != protocol.Unavailable)
	})
	return reply
}

func (a *fakeAgent) spec(attempt protocol.AttemptID) wire.SpecReply {
	return ask(a, wire.TopicSpec, wire.SpecRequest{Attempt: attempt},
		func(reply wire.SpecReply) *protocol.Error { return reply.Error })
}

func (a *fakeAgent) print(attempt protocol.AttemptID, offset protocol.Bytes, text string) wire.OutputAck {
	chunk := wire.OutputChunk{Attempt: attempt, Stream: protocol.Stdout, Offset: offset, Data: []byte(text)}
	return ask(a, wire.TopicOutput, chunk, func(ack wire.OutputAck) *protocol.Error { return ack.Error })
}
