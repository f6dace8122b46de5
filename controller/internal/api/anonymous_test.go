package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/heporcloud/hepor/protocol"
)

const anonymousBurst = 5

func fewAnonymous(limits *limits) { limits.anonymousRate, limits.anonymousBurst = 1e-6, anonymousBurst }

func (n *node) statusFor(source, token string) int {
	request, recorder := httptest.NewRequest(http.MethodGet, "/v1/me", nil), httptest.NewRecorder()
	request.RemoteAddr = source
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("X-Forwarded-For", "198.51.100.1")
	n.ServeHTTP(recorder, request)
	return recorder.Code
}

func TestRequestsWithoutAValidCredentialAreLimited(t *testing.T) {
	for name, send := range map[string]func(*testCluster, string) error{
		"no token":  func(l *testCluster, _ string) error { return failure(l.first.raw("", "GET", "/v1/jobs", "")) },
		"bad token": func(l *testCluster, _ string) error { return failure(l.first.raw("wrong", "GET", metricsPath, "")) },
		"shut out":  func(l *testCluster, none string) error { return failure(l.first.raw(none, "GET", "/v1/jobs", "")) },
		"no JSON":   func(l *testCluster, _ string) error { return failure(l.first.raw("", "POST", protocol.JoinPath, "[")) },
		"join":      func(l *testCluster, _ string) error { return l.enrol(protocol.JoinPath, "wrong", "new", "m", "a") },
		"renewal":   func(l *testCluster, _ string) error { return l.enrol(protocol.RenewPath, "", "h1", "m", "a") },
		"sign-in": func(l *testCluster, _ string) error {
			return failure(l.first.raw("", "POST", sessionsPath, `{"code": "wrong"}`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newTestCluster(t, fewAnonymous)
			none := l.token("gone", protocol.RoleNone)
			for range anonymousBurst {
				if refused := l.first.router.errs.refusal(send(l, none)); refused.Code == protocol.TooMany {
					t.Fatal(refused)
				}
			}
			l.refused(send(l, none), protocol.TooMany, "without a valid token")

			// All these come from the same address.
			join := l.joinToken(time.Hour)
			for i := range 4 * anonymousBurst {
				host, link := fmt.Sprint("new-", i), must(l.admin.SignInLink(t.Context()))
				l.ok(l.enrol(protocol.JoinPath, join, host, host, host))
				l.ok(l.enrol(protocol.RenewPath, "", host, host, host))
				must(l.first.raw("", "POST", sessionsPath, `{"code": "`+link.Code+`"}`))
				must(l.first.raw("", "GET", healthPath, ""))
				must(l.first.raw(l.adminToken, "GET", "/v1/me", ""))
			}
		})
	}
}

func TestRenewalsWithTheWrongKeyAreLimited(t *testing.T) {
	l := newTestCluster(t, fewAnonymous)
	for range 2 * anonymousBurst {
		l.refused(l.enrol(protocol.RenewPath, "", "h1", "machine-h1", "wrong"), protocol.Unauthenticated, "join again")
	}
	l.refused(l.enrol(protocol.RenewPath, "", "h1", "machine-h1", "wrong"), protocol.TooMany, "without a valid token")
}

func TestAFollowerLimitsBySourceAndForwardsValidRequestsAllTheSame(t *testing.T) {
	l := newTestCluster(t, fewAnonymous)
	follower := l.start("c2", fewAnonymous)
	for i := range anonymousBurst {
		if got := follower.statusFor(fmt.Sprintf("[2001:db8::%d]:1", i+1), "wrong"); got != http.StatusUnauthorized {
			t.Errorf("request %d gets %d", i, got)
		}
	}
	if got := follower.statusFor("[2001:db8::99]:2", l.token("ann", protocol.RoleUser)); got != http.StatusOK {
		t.Errorf("a valid request gets %d", got)
	}
	l.first.http.Close() // a request that was passed on would get 503
	if got := follower.statusFor("[2001:db8::99]:2", "wrong"); got != http.StatusTooManyRequests {
		t.Errorf("one request too many gets %d", got)
	}
	if got := follower.statusFor("192.0.2.7:1", ""); got != http.StatusUnauthorized {
		t.Errorf("another source gets %d", got)
	}
}

func TestTheBucketsOfSourcesAreBounded(t *testing.T) {
	var rates sourceRates
	now, admitted := time.Now(), 0
	for i := range 2 * maxSources {
		if rates.take(fmt.Sprint(i), &defaultLimits, now) {
			admitted++
		}
	}
	if len(rates.buckets) > maxSources+1 || admitted != maxSources+defaultLimits.anonymousBurst {
		t.Errorf("%d buckets admitted %d requests", len(rates.buckets), admitted)
	}
	if !rates.take("late", &defaultLimits, now.Add(time.Hour)) || len(rates.buckets) != 1 {
		t.Errorf("after an hour there are %d buckets", len(rates.buckets))
	}
}
