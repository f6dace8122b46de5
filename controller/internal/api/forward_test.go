package api

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/protocol"
)

func longElection(limits *limits)  { limits.election = time.Minute }
func shortElection(limits *limits) { limits.election = 50 * time.Millisecond }

func TestAFollowerAnswersThroughTheLeader(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	follower := l.start("c2")
	c := l.client(l.adminToken, follower)
	id := must(c.Submit(ctx, command("x")))
	l.print(id, protocol.Stdout, "hi")
	var stdout strings.Builder
	l.ok(c.Output(ctx, id, 0, client.OutputOptions{Stdout: &stdout}))
	if leader := must(c.Status(ctx)).Leader; leader != "c1" || stdout.String() != "hi" {
		t.Errorf("the leader is %s, and the output %q", leader, stdout.String())
	}
	l.refused(failure(l.client("wrong", follower).Status(ctx)), protocol.Unauthenticated, "token")
}

func TestARequestWaitsForTheNextLeader(t *testing.T) {
	l := newTestCluster(t)
	follower, gone := l.start("c2", longElection), l.start("c3")
	gone.http.Close()
	for _, old := range []protocol.Endpoints{{}, gone.Endpoints} {
		l.elect(old)
		time.AfterFunc(2*redialPause, func() { l.elect(l.first.Endpoints) })
		must(follower.raw(l.adminToken, "POST", jobsPath, `{"command": ["x"]}`))
	}
	if jobs := must(l.admin.Jobs(t.Context(), client.JobQuery{})); len(jobs) != 2 {
		t.Errorf("two submits made %d jobs", len(jobs))
	}
}

func TestALeaderThatHangsIsLeftWhenItIsDeposed(t *testing.T) {
	l := newTestCluster(t)
	follower := l.start("c2", longElection)
	hung := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		l.elect(l.first.Endpoints)
		<-t.Context().Done()
	}))
	hung.TLS = &tls.Config{Certificates: []tls.Certificate{l.certificate}}
	hung.StartTLS()
	t.Cleanup(hung.Close)
	old := protocol.Endpoints{Name: "c3", API: hung.Listener.Addr().String()}

	l.elect(old)
	must(follower.raw(l.adminToken, "GET", "/v1/status", ""))
	// Without a key nobody can tell whether the old leader took the job, so it is not sent again.
	l.elect(old)
	l.refused(failure(follower.raw(l.adminToken, "POST", jobsPath, `{"command": ["x"]}`)), protocol.Unavailable, "c3")
}

func TestNoTokenGoesToALeaderWithAForeignCertificate(t *testing.T) {
	l := newTestCluster(t)
	follower := l.start("c2", shortElection)
	impostor := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the request arrived")
	}))
	defer impostor.Close()
	l.elect(protocol.Endpoints{Name: "c3", API: impostor.Listener.Addr().String()})
	l.refused(failure(follower.raw(l.adminToken, "GET", "/v1/status", "")), protocol.Unavailable, "c3")
}

func TestWithoutALeaderOnlyHealthAndMembersAnswer(t *testing.T) {
	l := newTestCluster(t, shortElection)
	if text := must(l.first.raw("", "GET", healthPath, "")); text != "{\"ready\":true}\n" {
		t.Errorf("health is %s", text)
	}
	l.elect(protocol.Endpoints{})
	if text, err := l.first.raw("", "GET", healthPath, ""); err == nil || text != "{\"ready\":false}\n" {
		t.Errorf("health is %s", text)
	}
	l.refused(failure(l.first.raw(l.adminToken, "GET", "/v1/status", "")), protocol.Unavailable, "no leader")
	must(l.admin.Members(t.Context()))
}
