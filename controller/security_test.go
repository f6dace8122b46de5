package controller

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/internal/backup"
	"github.com/heporcloud/hepor/controller/internal/core"
	"github.com/heporcloud/hepor/controller/internal/pki"
	"github.com/heporcloud/hepor/controller/internal/seal"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// handshake returns what the server makes of a client's certificate. In TLS 1.3 that shows only at the first read.
func handshake(address string, config *tls.Config) error {
	raw, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer raw.Close()
	_ = raw.SetDeadline(time.Now().Add(10 * time.Second))
	conn := tls.Client(raw, config)
	if err := errors.Join(conn.Handshake(), conn.CloseWrite()); err != nil && !conn.ConnectionState().HandshakeComplete {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

func refused(err error) bool {
	return err != nil && strings.Contains(err.Error(), "tls: bad certificate")
}

func assertNoPeer(t *testing.T, r *running, config *tls.Config) {
	t.Helper()
	config = config.Clone()
	config.ServerName, config.VerifyConnection = pki.PeerName, nil
	for service, address := range map[string]string{"Raft": r.self.Raft, "route": r.self.Route, "peer": r.self.API} {
		testenv.Eventually(t, "the "+service+" port refuses the certificate", func() bool {
			return refused(handshake(address, config))
		})
	}
}

func TestAgentsCertificateIsNoPeer(t *testing.T) {
	c := newCluster(t, 1, nil)
	r := c.members[0]
	a := c.agent("c2", r)
	assertNoPeer(t, r, a.tls)
	for _, address := range []string{r.self.Raft, r.self.Route, r.self.API} {
		if err := handshake(address, r.identity.ForPeers()); refused(err) {
			t.Errorf("%s refuses a controller's certificate too: %v", address, err)
		}
	}
	joiner := a.tls.Clone()
	joiner.ServerName, joiner.InsecureSkipVerify = pki.JoinName, true
	if err := handshake(r.self.API, joiner); !refused(err) {
		t.Errorf("joining without the seal key: %v", err)
	}
}

func (a *fakeAgent) expectRefusal(about string) {
	a.cluster.t.Helper()
	testenv.Eventually(a.cluster.t, "the server refuses "+about, func() bool {
		select {
		case err := <-a.refusals:
			return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), about)
		default:
			return false
		}
	})
}

func TestAgentSpeaksOnlyForItsOwnHost(t *testing.T) {
	c := newCluster(t, 1, nil)
	honest, other := c.agent("h1", c.members...), c.agent("h2", c.members...)
	job := c.submission("a")
	job.SealedEnv = c.members[0].Key().SealEnv(map[string]string{"NAME": "value"})
	task := honest.take(job)
	if reply := honest.spec(task.ID); reply.Spec.Env["NAME"] != "value" {
		t.Errorf("its own host gets %+v", reply)
	}

	for _, subject := range []string{wire.TopicReport.From("h1"), wire.TopicDesired.To("h1"), "$SYS.REQ.X"} {
		check(t, other.conn.Publish(subject, []byte("{}")))
		other.expectRefusal(subject)
	}
	for _, subject := range []string{wire.TopicDesired.To("h1"), "from.*.report", ">"} {
		must(other.conn.SubscribeSync(subject))
		other.expectRefusal(subject)
	}
	if reply := other.spec(task.ID); reply.Error == nil || reply.Spec.Command != nil {
		t.Errorf("another host's spec: %+v", reply)
	}
	if ack := other.print(task.ID, 0, "forged"); ack.Error == nil {
		t.Errorf("another host's output: %+v", ack)
	}
	if ack := honest.print(task.ID, protocol.MaxOutput+protocol.MiB, "x"); codeOf(ack.Error) != protocol.TooLarge {
		t.Errorf("output past the limit: %+v", ack)
	}
}

func TestRepliesGoOnlyToTheSendersInbox(t *testing.T) {
	c := newCluster(t, 1, nil)
	bystander, sender := c.agent("h1", c.members...), c.agent("h2", c.members...)
	foreign := wire.TopicRelay.To("h1")
	inbox := must(bystander.conn.SubscribeSync(foreign))
	check(t, bystander.conn.Flush())
	sender.spec(1) // the leader is listening

	request := must(json.Marshal(wire.SpecRequest{Attempt: 1}))
	check(t, sender.conn.PublishRequest(wire.TopicSpec.From("h2"), foreign, request))
	// The server's message tracing is another way to name a subject.
	check(t, sender.conn.PublishMsg(&nats.Msg{
		Subject: wire.TopicStats.From("h2"), Data: []byte("{}"), Header: nats.Header{"Nats-Trace-Dest": {foreign}},
	}))
	for range 3 {
		sender.spec(1)
	}
	check(t, send(c.leader().bus, wire.TopicRelay, "h1", "last"))
	if first := must(inbox.NextMsg(time.Minute)); string(first.Data) != `"last"` {
		t.Errorf("another host made the controller send it %s", first.Data)
	}
}

func TestRemovedHostIsCutOffOnAFollower(t *testing.T) {
	c := newCluster(t, 2, nil)
	follower := c.follower()
	a := c.agent("h1", follower)
	a.boot()
	c.do(&state.Remove{Host: "h1"})
	testenv.Eventually(t, "the agent is disconnected", func() bool { return !a.conn.IsConnected() })

	c.agent("h1", follower).boot()
	if _, err := a.dial(a.machine, follower); err == nil {
		t.Error("the old key connects under a name that was enrolled anew")
	}
}

func TestCloneIsRefusedWithTheReason(t *testing.T) {
	c := newCluster(t, 2, nil)
	original := c.agent("h1", c.members...)
	if _, err := original.dial("another-machine", c.follower()); err == nil {
		t.Error("the clone connected")
	}
	alerts := c.events(core.EventQuery{Kinds: []protocol.EventKind{protocol.EventAlert}, Host: "h1"})
	if len(alerts) != 1 || !strings.Contains(alerts[0].Message, "clone") {
		t.Errorf("alerts: %+v", alerts)
	}
	original.boot()
	if reconnects := original.conn.Stats().Reconnects; reconnects != 0 {
		t.Errorf("the original lost its connection %d times", reconnects)
	}
}

func TestMessagesOfALaterVersionAreIgnored(t *testing.T) {
	c := newCluster(t, 1, nil)
	a := c.agent("h1", c.members...)
	a.boot()
	future := a.nextReport()
	future.Version, future.Boot = wire.Version+1, "boot-2"
	check(t, a.conn.Publish(wire.TopicReport.From("h1"), must(json.Marshal(future))))
	check(t, a.conn.Publish(wire.TopicReport.From("h1"), []byte("not JSON")))
	a.reportUntil("a later report is seen", func(d *wire.Desired) bool { return d.Seen.Count > future.Serial.Count })
	if boots := c.events(core.EventQuery{Kinds: []protocol.EventKind{protocol.EventPower}}); len(boots) != 1 {
		t.Errorf("want one boot, got %+v", boots)
	}
}

func TestSecretsAreInNeitherTheDataFolderNorABackup(t *testing.T) {
	c := newCluster(t, 1, nil)
	r, api := c.members[0], c.client()
	c.roomForJobs()
	const password, variable, visible = "bmc-password-4711", "environment-value-4711", "job-name-4711"
	bmc := httptest.NewServer(http.NotFoundHandler())
	defer bmc.Close()
	control := protocol.PowerControl{Driver: protocol.Redfish, URL: bmc.URL, Username: "root"}
	check(t, api.ConfigureHosts(t.Context(),
		protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Control: control}, Password: password}))
	c.do(&state.SetUser{User: protocol.User{Name: "admin", Role: protocol.RoleAdmin, Account: "nobody"}})
	must(api.Submit(t.Context(), protocol.JobSpec{
		Name: visible, Command: []string{"true"}, Arch: []protocol.Arch{protocol.AMD64},
		Env: map[string]string{"A": variable},
	}))
	check(t, r.raft.Snapshot().Error())
	var sealed bytes.Buffer
	check(t, c.onLeader(func(r *running) error { return r.Backup(context.Background(), &sealed) }))
	c.stop(r)

	files := contents(t, r.given.DataDir)
	files["the backup"] = string(must(io.ReadAll(must(backup.Open(&sealed, r.key)))))
	caKey := must(r.key.Open(seal.CAKey, r.folder.identity.Charter.SealedCAKey))
	secrets := []string{
		password, variable, string(caKey), strings.TrimSpace(string(must(os.ReadFile(r.given.KeyFile)))),
		must(client.Load(r.given.ClientFile)).Token,
	}
	for name, content := range files {
		for i, secret := range secrets {
			encoded := base64.StdEncoding.EncodeToString([]byte(secret))
			if strings.Contains(content, secret) || strings.Contains(content, encoded) {
				t.Errorf("%s holds secret %d", name, i)
			}
		}
	}
	if !strings.Contains(files["the backup"], visible) || !strings.Contains(files["raft/raft.db"], visible) {
		t.Error("the search cannot even find a job's name")
	}
}

// contents returns the files in a folder by their relative paths.
func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = string(must(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
	return files
}
