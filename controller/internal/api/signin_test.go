package api

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// dashboardRoutes are open to viewers.
var dashboardRoutes = []string{
	"POST /v1/dashboard/links", "GET /v1/dashboard/tiles", "GET /v1/dashboard/recent", "GET /v1/forecast",
}

func (n *node) redeem(code string) (session protocol.Token, err error) {
	text, err := n.raw("", "POST", sessionsPath, fmt.Sprintf(`{"code": %q}`, code))
	if err == nil {
		err = json.Unmarshal([]byte(text), &session)
	}
	return session, err
}

func (l *testCluster) browser(of *client.Client) *client.Client {
	return l.client(must(l.first.redeem(must(of.SignInLink(l.t.Context())).Code)).Secret, l.first)
}

func TestALinkSignsInOnceAndIsNoToken(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	annsToken, follower := l.token("ann", protocol.RoleViewer), l.start("c2")
	link := must(l.client(annsToken, follower).SignInLink(ctx))
	if left := time.Until(link.Expires); left <= 0 || left > 30*time.Minute+time.Second {
		t.Errorf("the link lasts %v", left)
	}
	l.refused(failure(l.client(link.Code, l.first).Me(ctx)), protocol.Unauthenticated, "unknown")
	l.refused(failure(follower.redeem(annsToken)), protocol.Unauthenticated, "used or has expired")

	session := must(follower.redeem(link.Code))
	l.refused(failure(follower.redeem(link.Code)), protocol.Unauthenticated, "used or has expired")
	browser := l.client(session.Secret, follower)
	if me := must(browser.Me(ctx)); me.Name != "ann" || session.Expires.After(time.Now().Add(13*time.Hour)) {
		t.Errorf("the session is %s's until %v", me.Name, session.Expires)
	}
	l.refused(browser.Drain(ctx, "h1", ""), protocol.Forbidden, "role admin")
	l.refused(failure(browser.SignInLink(ctx)), protocol.Forbidden, "session cannot")
	l.refused(failure(browser.CreateToken(ctx, protocol.TokenRequest{})), protocol.Forbidden, "session cannot")
	if log := string(l.log); strings.Contains(log, link.Code) || strings.Contains(log, session.Secret) {
		t.Error("a secret is in the log")
	}
	l.ok(browser.RevokeToken(ctx, session.ID))
	l.refused(failure(browser.Me(ctx)), protocol.Unauthenticated, "revoked")
}

func TestLinksAndSessionsEndWithTheirToken(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	spare := must(l.admin.CreateToken(ctx, protocol.TokenRequest{Lifetime: protocol.Duration(time.Hour)}))
	laptop := l.client(spare.Secret, l.first)
	session := must(l.first.redeem(must(laptop.SignInLink(ctx)).Code))
	if !session.Expires.Equal(spare.Expires) {
		t.Errorf("a token that ends at %v gave a session that ends at %v", spare.Expires, session.Expires)
	}
	unused := must(laptop.SignInLink(ctx))
	l.ok(l.admin.RevokeToken(ctx, spare.ID))
	l.refused(failure(l.client(session.Secret, l.first).Me(ctx)), protocol.Unauthenticated, "revoked")
	l.refused(failure(l.first.redeem(unused.Code)), protocol.Unauthenticated, "used or has expired")

	only := must(l.admin.Tokens(ctx))[0].ID
	l.refused(l.browser(l.admin).RevokeToken(ctx, only), protocol.Conflict, "no administrator")
}

func TestSessionsAreBoundedApartFromTokens(t *testing.T) {
	l, ctx := newTestCluster(t), t.Context()
	ann := l.user("ann")
	oldest := l.browser(ann)
	for range 110 {
		l.browser(ann)
	}
	l.refused(failure(oldest.Me(ctx)), protocol.Unauthenticated, "unknown")
	l.ok(failure(ann.CreateToken(ctx, protocol.TokenRequest{})))
	if held := len(must(ann.Tokens(ctx))); held != 2+20 {
		t.Errorf("ann holds %d tokens", held)
	}
}

func TestTilesTellOnlyWhatHasChanged(t *testing.T) {
	l := newTestCluster(t)
	l.boot("h2", here, true)
	var seen tileChanges
	next := func() tileChanges {
		testenv.Eventually(t, "a tile changes", func() bool {
			text := must(l.first.raw(l.adminToken, "GET", "/v1/dashboard/tiles?since="+seen.Version, ""))
			seen = tileChanges{}
			l.ok(json.Unmarshal([]byte(text), &seen))
			return len(seen.Tiles) > 0
		})
		return seen
	}
	if got := next(); !got.Whole || len(got.Tiles) != 2 {
		t.Errorf("at first: %+v", got)
	}
	l.ok(l.admin.Drain(t.Context(), "h2", "a fan"))
	if got := next(); got.Whole || len(got.Tiles) != 1 || got.Tiles[0].Name != "h2" || got.Tiles[0].Mark != "drained" {
		t.Errorf("after a drain: %+v", got)
	}
	l.boot("h0", here, true)
	if got := next(); !got.Whole || len(got.Tiles) != 3 {
		t.Errorf("with a new host: %+v", got)
	}
}
