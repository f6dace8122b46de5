package api

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/internal/testenv"
	"github.com/heporcloud/hepor/protocol"
)

// post sends a request that must be accepted, and reads its answer.
func post[T any](x *explorer, path, format string, args ...any) (answer T) {
	x.t.Helper()
	got := x.send(http.MethodPost, path, fmt.Sprintf(format, args...))
	if got.Code != http.StatusOK || json.Unmarshal(got.Body.Bytes(), &answer) != nil {
		x.t.Fatalf("%s gives %d %.300s", path, got.Code, got.Body)
	}
	return answer
}

// runFor submits a job, and ends it as if it had taken so long.
func (x *explorer) runFor(job string, took time.Duration) {
	x.t.Helper()
	id := post[protocol.Submitted](x, jobsPath, "%s", job).ID
	attempt := x.state.Jobs[id].Tasks[0].Attempt
	if attempt == nil {
		x.t.Fatalf("%s has not started", job)
	}
	result := &protocol.Result{Outcome: protocol.Exited, Runtime: protocol.Duration(took)}
	x.agents[attempt.Host].Attempts[0].Result = result
	x.run(x.report(attempt.Host))
}

func TestRequestsWhoseFiguresOverflowAreServed(t *testing.T) {
	t.Parallel()
	resizedLimit := func(x *explorer, job string) {
		quote := post[protocol.Quote](x, "/v1/quotes", "%s", job)
		resized := quote.Contracts[len(quote.Contracts)-1].ID
		accepted := post[protocol.Acceptance](x, "/v1/contracts/"+string(resized)+"/accept", "")
		if spec := x.state.Jobs[accepted.Job].Spec; spec.Cores != 2*protocol.Core || spec.TimeLimit != protocol.MaxDuration {
			x.t.Errorf("the resized job has %v cores and the limit %v", spec.Cores, spec.TimeLimit)
		}
	}
	for name, send := range map[string]func(*explorer){
		"a limit of 9999 days at half the size": func(x *explorer) {
			resizedLimit(x, `{"command":["true"],"cores":4,"time_limit_s":863913600,`+
				`"flexibility":{"serial":0,"durations":[{"cores":4,"duration_s":3600}]}}`)
		},
		"a limit of a week, scaled by earlier runs": func(x *explorer) {
			x.runFor(`{"command":["true"],"cores":2}`, 15*time.Second)
			for range 3 {
				x.runFor(`{"command":["true"],"cores":4}`, 3*time.Millisecond)
			}
			resizedLimit(x, `{"command":["true"],"cores":4,"time_limit_s":604800}`)
		},
		"a year on 64 cores": func(x *explorer) {
			x.runFor(`{"command":["true"],"flexibility":{"serial":0,"durations":[{"cores":64,"duration_s":31536000}]}}`, 1)
		},
		"a nanosecond": func(x *explorer) {
			x.runFor(`{"command":["true"],"flexibility":{"durations":[{"cores":1,"duration_s":1e-9}]}}`, 1)
		},
		"aftercorr on many jobs that have failed": func(x *explorer) {
			after := "aftercorr"
			for range 20 {
				id := post[protocol.Submitted](x, jobsPath, `{"command":["true"],"hold":true}`).ID
				post[protocol.Job](x, fmt.Sprintf("/v1/jobs/%d/cancel", id), "{}")
				after += fmt.Sprintf(":%d:%d", id, id)
			}
			x.largest = 0
			id := post[protocol.Submitted](x, jobsPath, `{"command":["true"],"array":"0-9999","after":%q}`, after).ID
			if job := must(x.past.Job(id)); job == nil || job.State != protocol.Cancelled || x.largest > 100_000 {
				x.t.Errorf("the job is not cancelled, or its entry has %d bytes", x.largest)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				x := newExplorer(t, 0)
				for host, report := range x.agents {
					report.Facts.Capacity.CPU, report.Facts.MHz = 4*protocol.Core, state.ReferenceMHz
					x.run(x.report(host))
				}
				send(x)
				x.restore(x.send(http.MethodGet, "/v1/backup", "").Body)
			})
		})
	}
}

func TestInputPastALimitIsRefusedBeforeTheWork(t *testing.T) {
	server := New(Options{Core: &fakeCore{fakeReplica: newFakeReplica(), self: protocol.Endpoints{Name: "c1"}}})
	server.core.(*fakeCore).leader.Name = "c1"
	n, token := &node{Server: server}, must(FirstToken(t.Context(), server.core))
	list := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	for _, test := range []struct{ route, body, words string }{
		{"POST /v1/maintenance", `{"until":"9999-12-31T23:59:59-05:00"}`, "until: give a time"},
		{"POST /v1/jobs", `{"time_limit_s":1576800001}`, "50 years"},
		{"GET /v1/jobs/1?wait_s=NaN", ``, "wait_s"},
		{"POST /v1/jobs", `{"after":"afterok` + strings.Repeat(":1", 4_000_000) + `"}`, "at most 1000"},
		{"POST /v1/jobs", `{` + strings.Repeat(`"array":"0-99999","\u0041rray":"0-99999",`, 100_000) + `}`, "twice"},
		{"POST /v1/jobs", `{"mounts":` + list(`{}`, 2_500_000) + `}`, "over the limit"},
		{"POST /v1/jobs", `{"command":` + list(`""`, 2_500_000) + `}`, "over the limit"},
		{"POST /v1/jobs", `{"hosts":` + list(`"h1"`, 10_001) + `}`, "over the limit"},
		{"POST /v1/jobs", `{"partition":` + list(`"p"`, 101) + `}`, "up to 100"},
		{"POST /v1/hosts", list(`{}`, 2_500_000), "over the limit"},
		{"POST /v1/hosts", `[{"name":"h","config":{"groups":` + list(`"g"`, 101) + `}}]`, "100 groups"},
		{"PUT /v1/settings", `{"keep_awake":` + list(`"0-1"`, 337) + `}`, "336 windows"},
		{"PUT /v1/tariff/price", `{"timetable":[{"value":1}]}`, "when: give a weekly window"},
	} {
		method, path, _ := strings.Cut(test.route, " ")
		var err error
		cost := testenv.Allocated(func() { _, err = n.raw(token, method, path, test.body) })
		if err == nil || !strings.Contains(err.Error(), test.words) || cost > int64(16*len(test.body)+4<<20) {
			t.Errorf("%s %.60s takes %d MiB and gives %.200v", test.route, test.body, cost>>20, err)
		}
	}
	if server.core.(*fakeCore).state.LastJob != 0 {
		t.Error("a job was submitted")
	}
}

func TestAHandlerThatCannotAnswerSendsAnErrorAndLogsIt(t *testing.T) {
	l := newTestCluster(t)
	var logged strings.Builder
	s := New(Options{Core: l.first.core, Log: slog.New(slog.NewTextHandler(&logged, nil))})
	route(s.router, "GET /v1/nan", protocol.RoleViewer, "one", func(call, *struct{}) (*body[float64], error) {
		return answer(math.NaN(), nil)
	})
	route(s.router, "GET /v1/panic", protocol.RoleViewer, "two", func(call, *struct{}) (*struct{}, error) {
		panic("a bug")
	})
	route(s.router, "GET /v1/internal", protocol.RoleViewer, "three", func(call, *struct{}) (*struct{}, error) {
		return nil, protocol.Internal.Errorf("a contained bug")
	})
	route(s.router, "GET /v1/half", protocol.RoleViewer, "four", func(call, *struct{}) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			_, _ = ctx.BodyWriter().Write([]byte("half"))
			panic("a late bug")
		}}, nil
	})
	for path, cause := range map[string]string{"/v1/nan": "NaN", "/v1/panic": "a bug", "/v1/internal": "a contained bug"} {
		l.refused(failure((&node{Server: s}).raw(l.adminToken, http.MethodGet, path, "")), protocol.Internal, "")
		if !strings.Contains(logged.String(), cause) {
			t.Errorf("%s is not logged", path)
		}
	}
	defer func() {
		if cause := recover(); cause != any(http.ErrAbortHandler) || !strings.Contains(logged.String(), "a late bug") {
			t.Errorf("half an answer ends with %v", cause)
		}
	}()
	request := httptest.NewRequest(http.MethodGet, "/v1/half", nil)
	request.Header.Set("Authorization", "Bearer "+l.adminToken)
	s.ServeHTTP(httptest.NewRecorder(), request)
}
