package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

// routes returns every route that the OpenAPI document lists, such as "GET /v1/jobs/1".
func (n *node) routes(token string) (all []string) {
	var document struct {
		Paths map[string]map[string]json.RawMessage
	}
	if err := json.Unmarshal([]byte(must(n.raw(token, "GET", documentPath+".json", ""))), &document); err != nil {
		panic(err)
	}
	for path, methods := range document.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "1"))
		}
	}
	slices.Sort(all)
	return all
}

// admitted returns the routes that do not refuse a token with this code.
func (l *testCluster) admitted(token string, code protocol.Code) []string {
	return slices.DeleteFunc(l.first.routes(l.adminToken), func(route string) bool {
		method, path, _ := strings.Cut(route, " ")
		body := map[bool]string{true: "[]", false: `{}`}[route == "POST /v1/hosts"]
		_, err := l.first.raw(token, method, path, body)
		refusal, _ := errors.AsType[*protocol.Error](err)
		return refusal != nil && refusal.Code == code && !strings.HasPrefix(path, "/v1/agents/")
	})
}

var openRoutes = []string{"GET /v1/health", "POST /v1/agents/join", "POST /v1/agents/renew", "POST " + sessionsPath}

func TestEveryRouteButFourNeedsAToken(t *testing.T) {
	l := newTestCluster(t)
	var join protocol.JoinToken
	l.ok(join.UnmarshalText([]byte(l.joinToken(time.Hour))))
	for _, token := range []string{"", "hepor_wrong", join.Secret} {
		if got := l.admitted(token, protocol.Unauthenticated); !slices.Equal(got, openRoutes) {
			t.Errorf("the token %q opens %v", token, got)
		}
		l.refused(failure(l.first.raw(token, "GET", documentPath+".json", "")), protocol.Unauthenticated, "token")
	}
	l.refused(failure(l.first.raw(l.adminToken, "GET", "/v2/jobs", "")), protocol.NotFound, "no route")
}

func TestWhatEachRoleMayCall(t *testing.T) {
	l := newTestCluster(t)
	viewer := slices.Concat(openRoutes, dashboardRoutes, reportRoutes, []string{
		"GET /v1/controllers", "GET /v1/events", "GET /v1/hosts", "GET /v1/hosts/1", "GET /v1/jobs", "GET /v1/jobs/1",
		"GET /v1/jobs/1/explanation", "GET /v1/jobs/1/receipt", "GET /v1/jobs/1/tasks/1/output", "GET /v1/me",
		"GET /v1/settings", "GET /v1/status", "GET /v1/tokens", "POST /v1/tokens", "DELETE /v1/tokens/1",
		"GET /v1/hosts/1/tasks", "GET /v1/jobs/1/moves/1", "GET /v1/advice", "GET /v1/shares", "GET /v1/maintenance",
		"GET /v1/jobs/1/live-tasks", "GET /v1/jobs/1/load",
		"GET /v1/services", "GET /v1/services/1", "GET /v1/services/1/backends", "GET /v1/discovery/prometheus",
	})
	viewer = append(viewer, "GET /v1/quotes")
	user := slices.Concat(viewer, []string{
		"POST /v1/jobs", "PATCH /v1/jobs/1", "POST /v1/jobs/1/cancel", "POST /v1/jobs/1/tasks/1/migrate",
		"GET /v1/jobs/1/allocation", "PUT /v1/services/1", "POST /v1/services/1/scale", "POST /v1/services/1/rollback",
	})
	user = append(user, "POST /v1/quotes", "POST /v1/contracts/1/accept", "GET /v1/jobs/1/attachment",
		"PUT /v1/jobs/1/stdin")
	for role, want := range map[protocol.Role][]string{
		protocol.RoleNone: openRoutes, protocol.RoleViewer: viewer, protocol.RoleUser: user,
	} {
		got := l.admitted(l.token(protocol.UserName(role), role), protocol.Forbidden)
		if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			t.Errorf("the role %s may call %q", role, got)
		}
	}
}

func TestTokensEndWhenRevokedOrExpired(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann, bob := l.user("ann"), l.user("bob")
	spare := must(ann.CreateToken(ctx, protocol.TokenRequest{Label: "laptop"}))
	laptop := l.client(spare.Secret, l.first)
	if me, tokens := must(laptop.Me(ctx)), must(ann.Tokens(ctx)); me.Name != "ann" || len(tokens) != 2 {
		t.Errorf("the new token is %s's, who has %+v", me.Name, tokens)
	}
	l.refused(bob.RevokeToken(ctx, spare.ID), protocol.NotFound, "no token")
	l.refused(failure(bob.CreateToken(ctx, protocol.TokenRequest{User: "ann"})), protocol.Forbidden, "role admin")
	l.refused(failure(bob.CreateToken(ctx, protocol.TokenRequest{Join: true, Lifetime: 1})), protocol.Forbidden, "admin")
	l.ok(ann.RevokeToken(ctx, spare.ID))
	l.refused(failure(laptop.Me(ctx)), protocol.Unauthenticated, "revoked")

	l.ok(l.admin.RemoveUser(ctx, "bob"))
	l.user("bob")
	l.refused(failure(bob.Me(ctx)), protocol.Unauthenticated, "revoked")

	short := must(ann.CreateToken(ctx, protocol.TokenRequest{Lifetime: protocol.Duration(time.Millisecond)}))
	testenv.Eventually(t, "the token has expired", func() bool { return time.Now().After(short.Expires) })
	l.refused(failure(l.client(short.Secret, l.first).Me(ctx)), protocol.Unauthenticated, "has expired")

	day := must(ann.CreateToken(ctx, protocol.TokenRequest{Lifetime: protocol.Duration(24 * time.Hour)}))
	heir := must(l.client(day.Secret, l.first).CreateToken(ctx, protocol.TokenRequest{}))
	if heir.Expires.IsZero() || heir.Expires.After(day.Expires.Add(time.Minute)) {
		t.Errorf("a token that ends at %v made one that ends at %v", day.Expires, heir.Expires)
	}
}

func TestTheLastAdministratorStays(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	const words = "no administrator"
	l.refused(l.admin.RemoveUser(ctx, "admin"), protocol.Conflict, words)
	l.refused(l.admin.SetUser(ctx, protocol.User{Name: "admin", Role: protocol.RoleUser}), protocol.Conflict, words)
	l.refused(l.admin.RevokeToken(ctx, must(l.admin.Tokens(ctx))[0].ID), protocol.Conflict, words)
	l.token("ann", protocol.RoleAdmin)
	l.ok(l.admin.RemoveUser(ctx, "admin"))
}

func (l *testCluster) joinToken(lifetime time.Duration) string {
	return must(l.admin.CreateToken(l.t.Context(),
		protocol.TokenRequest{Join: true, Lifetime: protocol.Duration(lifetime)})).Secret
}

func (l *testCluster) enrol(path, token, host, machine, csr string) error {
	secret := token[strings.LastIndexByte(token, '.')+1:]
	text, err := l.first.raw("", "POST", path,
		fmt.Sprintf(`{"secret": %q, "host": %q, "machine": %q, "csr": %q}`, secret, host, machine, csr))
	if signed := strings.Contains(text, "certificate of "+host); signed != (err == nil) {
		l.t.Errorf("%s answered %s", path, text)
	}
	return err
}

func TestJoiningNeedsALiveJoinTokenAndAFreeName(t *testing.T) {
	l := newTestCluster(t)
	token, expired := l.joinToken(time.Hour), l.joinToken(time.Millisecond)
	made := time.Now()
	testenv.Eventually(t, "the token has expired", func() bool { return time.Since(made) > 2*time.Millisecond })
	l.refused(l.enrol(protocol.JoinPath, expired, "new", "m", "a"), protocol.Unauthenticated, "expired at")
	l.refused(l.enrol(protocol.JoinPath, l.adminToken, "new", "m", "a"), protocol.Unauthenticated, "unknown")
	l.refused(l.enrol(protocol.JoinPath, "", "new", "m", "a"), protocol.Unauthenticated, "unknown")
	l.refused(l.enrol(protocol.JoinPath, token, "New.lab", "m", "a"), protocol.Invalid, "cannot name a host")
	l.refused(l.enrol(protocol.JoinPath, token, "new", "m", strings.Repeat("a", 1<<17)), protocol.TooLarge, "64 KiB")
	l.ok(l.enrol(protocol.JoinPath, token, "new", "m", "a"))
	l.ok(l.enrol(protocol.JoinPath, token, "new", "m", "a"))
	l.refused(l.enrol(protocol.JoinPath, token, "new", "m", "b"), protocol.Conflict, "enrolled already")
}

func TestRenewalRefusesACloneWithTheReason(t *testing.T) {
	l := newTestCluster(t)
	l.ok(l.enrol(protocol.JoinPath, l.joinToken(time.Hour), "new", "m", "a"))
	l.ok(l.enrol(protocol.RenewPath, "", "new", "m", "a"))
	l.refused(l.enrol(protocol.RenewPath, "", "new", "other", "a"), protocol.Conflict, "clone")
	l.refused(l.enrol(protocol.RenewPath, "", "new", "m", "b"), protocol.Unauthenticated, "join again")
	l.ok(l.admin.RemoveHost(t.Context(), "new"))
	l.refused(l.enrol(protocol.RenewPath, "", "new", "m", "a"), protocol.Unauthenticated, "join again")
}

func TestLogin(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	logIn := func(account string, uid uint32, groups ...string) (*client.Client, error) {
		reply := l.first.Logins().Login(ctx, "h1", wire.LoginRequest{Account: account, UID: uid, Groups: groups})
		if reply.Error != nil {
			return nil, reply.Error
		}
		return l.client(reply.Token, l.first), nil
	}
	expect := func(c *client.Client, role protocol.Role) {
		t.Helper()
		if me := must(c.Me(ctx)); me.Role != role || me.Account != string(me.Name) || me.Root {
			t.Errorf("logged in as %+v, want the role %s", me, role)
		}
	}
	l.refused(failure(logIn("ann", 1000)), protocol.Forbidden, "not a login host")
	l.ok(l.admin.ConfigureHosts(ctx, protocol.HostSetup{Name: "h1", Config: protocol.HostConfig{Login: true}}))
	ann := must(logIn("ann", 1000))
	expect(ann, protocol.RoleUser)
	l.refused(failure(logIn("root", 0)), protocol.Forbidden, "root")
	l.refused(failure(logIn("toor", 0)), protocol.Forbidden, "root")
	l.refused(failure(logIn("admin", 1001)), protocol.Conflict, "not the Unix account")

	for group, role := range map[string]protocol.Role{"wheel": "admin", "guests": "viewer", "*": "none"} {
		l.ok(l.admin.SetGroupRole(ctx, protocol.GroupRole{Group: group, Role: role}))
	}
	expect(must(logIn("ann", 1000, "guests", "wheel")), protocol.RoleAdmin)
	l.refused(failure(logIn("bob", 1002, "other")), protocol.Forbidden, "may not use")
	l.refused(failure(logIn("ann", 1000)), protocol.Forbidden, "may not use")
	l.refused(failure(ann.Me(ctx)), protocol.Forbidden, "role none")

	l.ok(l.admin.SetUser(ctx, protocol.User{Name: "ann", Account: "ann", Role: protocol.RoleViewer}))
	for range 30 {
		ann = must(logIn("ann", 1000, "wheel"))
	}
	expect(ann, protocol.RoleViewer)
	if len(must(ann.Tokens(ctx))) != 20 {
		t.Errorf("after many logins ann has %d tokens", len(must(ann.Tokens(ctx))))
	}
}

func TestSecretsAreNeitherReturnedNorStoredInTheClear(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	const password, value = "bmc-secret", "env-secret"
	setup := protocol.HostSetup{Name: "1", Password: password, Config: protocol.HostConfig{
		Control: protocol.PowerControl{Driver: protocol.Redfish, URL: "https://bmc.invalid", Username: "hepor"},
	}}
	l.ok(l.admin.ConfigureHosts(ctx, setup))
	must(l.admin.Submit(ctx, protocol.JobSpec{Script: "env", Env: map[string]string{"KEY": value}}))
	join := l.joinToken(time.Hour)

	var everything bytes.Buffer
	for _, route := range append(l.first.routes(l.adminToken), "GET /v1/events?kind=audit") {
		if path, reads := strings.CutPrefix(route, "GET "); reads {
			text, _ := l.first.raw(l.adminToken, "GET", path, "")
			everything.WriteString(text)
		}
	}
	text, err := l.first.raw(l.adminToken, "POST", "/v1/hosts", `[{"password": "`+password+`", "name": 7}]`)
	l.refused(err, protocol.Invalid, "name")
	everything.WriteString(text)
	l.ok(l.admin.Backup(ctx, &everything))
	if !strings.Contains(everything.String(), "sealed_password") {
		t.Fatal("the log was not searched")
	}
	for _, secret := range []string{password, value, l.adminToken, join[strings.LastIndexByte(join, '.')+1:]} {
		if strings.Contains(everything.String(), secret) {
			t.Errorf("%s leaks", secret)
		}
	}
	if opened := must(l.key.OpenEnv(l.state.Jobs[1].SealedEnv)); opened["KEY"] != value {
		t.Errorf("the environment opens as %v", opened)
	}
	if control := must(l.user("ann").Host(ctx, "1")).Config.Control; control.URL+control.Username != "" {
		t.Errorf("a user sees %+v", control)
	}
	setup.Password = ""
	l.ok(l.admin.ConfigureHosts(ctx, setup))
	kept := must(l.admin.Host(ctx, "1")).HasPassword
	setup.Config.Control.URL = "https://other.invalid"
	l.ok(l.admin.ConfigureHosts(ctx, setup))
	if !kept || must(l.admin.Host(ctx, "1")).HasPassword {
		t.Error("the password should last exactly as long as the address")
	}
}

func TestTheAuditLogSaysWhoDidWhat(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann, began := l.user("ann"), time.Now().Add(-time.Second)
	must(ann.Cancel(ctx, must(ann.Submit(ctx, command("x")))))
	var got []string
	for _, event := range must(l.admin.Events(ctx, client.EventQuery{Kind: "audit", User: "ann", Since: began})) {
		got = append(got, event.Message)
	}
	if want := []string{"cancelled job 1", `submitted job 1, "x"`}; !slices.Equal(got, want) {
		t.Errorf("the log has %q", got)
	}
	l.refused(failure(ann.Events(ctx, client.EventQuery{Kind: "audit"})), protocol.Forbidden, "audit log")
	for _, event := range must(ann.Events(ctx, client.EventQuery{})) {
		if event.Kind == protocol.EventAudit {
			t.Errorf("a user reads %+v", event)
		}
	}
}
