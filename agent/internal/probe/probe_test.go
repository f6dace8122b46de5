package probe

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/heporcloud/hepor/agent/internal/account"
	"github.com/heporcloud/hepor/protocol"
)

func wantFailure(t *testing.T, what string, err error, words string) {
	t.Helper()
	if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got %v, want %q", what, err, words)
	}
}

func serve(t *testing.T, handle http.HandlerFunc) Target {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return Target{Address: netip.MustParseAddrPort(server.Listener.Addr().String())}
}

const (
	patient   = protocol.Duration(time.Minute)
	impatient = protocol.Duration(50 * time.Millisecond)
)

func TestAnHTTPCheckGoesByTheStatusAndFollowsNoRedirect(t *testing.T) {
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/sick", http.StatusFound)
		case "/sick":
			http.Error(w, "secret", http.StatusServiceUnavailable)
		case "/slow":
			<-r.Context().Done()
		}
	})
	for path, words := range map[string]string{"/": "", "/moved": "", "/sick": "status 503", "/%zz": "not valid"} {
		check := protocol.HealthCheck{Kind: protocol.HealthHTTP, Path: path, Timeout: patient}
		wantFailure(t, path, target.Check(t.Context(), check), words)
	}
	check := protocol.HealthCheck{Kind: protocol.HealthHTTP, Path: "/slow", Timeout: impatient}
	wantFailure(t, "/slow", target.Check(t.Context(), check), "in time")
}

func TestATCPCheckSeesThroughAForwarder(t *testing.T) {
	check := protocol.HealthCheck{Kind: protocol.HealthTCP, Timeout: patient}
	wantFailure(t, "a server", serve(t, nil).Check(t.Context(), check), "")

	forwarder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		for conn, err := forwarder.Accept(); err == nil; conn, err = forwarder.Accept() {
			conn.Close()
		}
	}()
	target := Target{Address: netip.MustParseAddrPort(forwarder.Addr().String())}
	for tries := 0; err == nil && tries < 100; tries++ { // on a busy machine the close can come late
		err = target.Check(t.Context(), check)
	}
	wantFailure(t, "a forwarder", err, "closed at once")
	forwarder.Close()
	wantFailure(t, "nothing", target.Check(t.Context(), check), "nothing listens")
}

func TestACommandCheckGoesByTheExitCode(t *testing.T) {
	target := Target{Account: account.Own(), Dir: t.TempDir(), Env: []string{"PATH=/usr/bin:/bin", "PORT=7"}}
	run := func(timeout protocol.Duration, command ...string) error {
		check := protocol.HealthCheck{Kind: protocol.HealthCommand, Command: command, Timeout: timeout}
		return target.Check(t.Context(), check)
	}
	wantFailure(t, "sound", run(patient, "sh", "-c", `test $PORT = 7 -a "$0" -ef .`, target.Dir), "")
	const odd = "it's $(exit) `a`\n\\ \"*\""
	target.Env = append(target.Env, "BASH_FUNC_module%%=() { :; }", "UID=7", "ODD="+odd)
	wantFailure(t, "odd text", run(patient, "sh", "-c", `test "$ODD" = "$0" -a ${#0} = `+fmt.Sprint(len(odd)), odd), "")
	wantFailure(t, "no input", run(patient, "sh", "-c", "read line"), "status 1")
	wantFailure(t, "missing", run(patient, "no such; program"), "status 127")
	wantFailure(t, "slow", run(impatient, "sleep", "600"), "in time")
}

func TestMetricsAreSummedOverTheSeriesThatMatch(t *testing.T) {
	const page = `# HELP http_requests_total Like http_requests_total 99
# TYPE http_requests_total counter
http_requests_total{code="200",path="/a} \"b\\"} 1.5e3 1700000000000
http_requests_total { code = "500" , } 20 # {trace="x"} 1
http_requests_total_created 7
# TYPE busy gauge
busy 3` + "\r" + `
busy{kind="odd"} NaN
# TYPE served counter
served 4
# TYPE seconds histogram
seconds_count 9
# TYPE open_total gauge
open_total 2
`
	for _, c := range []struct {
		source protocol.LoadSource
		want   Sample
	}{
		{protocol.LoadSource{Metric: "http_requests_total"}, Sample{Value: 1520, Counter: true}},
		{protocol.LoadSource{Metric: "http_requests_total", Labels: map[string]string{"code": "500"}},
			Sample{Value: 20, Counter: true}},
		{protocol.LoadSource{Metric: "http_requests_total", Labels: map[string]string{"path": `/a} "b\`, "code": "200"}},
			Sample{Value: 1500, Counter: true}},
		{protocol.LoadSource{Metric: "busy"}, Sample{Value: 3}},
		{protocol.LoadSource{Metric: "served"}, Sample{Value: 4, Counter: true}},
		{protocol.LoadSource{Metric: "seconds_count"}, Sample{Value: 9, Counter: true}},
		{protocol.LoadSource{Metric: "open_total"}, Sample{Value: 2}},
		{protocol.LoadSource{Metric: "http"}, Sample{Absent: true}},
	} {
		if got, err := parse(strings.NewReader(page), c.source); got != c.want || err != nil {
			t.Errorf("%v: got %+v and %v, want %+v", c.source, got, err, c.want)
		}
	}
}

func TestBadOrEndlessMetricsAreRefused(t *testing.T) {
	source := protocol.LoadSource{Metric: "m", Path: "/"}
	for page, words := range map[string]string{
		"m": "text format", `m{a="b} 1`: "text format", "m{a=b} 1": "text format", "m one": "text format",
		"m -1": "negative", "m +Inf": "infinite", "m +Inf\nm -Inf": "infinite", strings.Repeat("x", 1<<17): "a line",
	} {
		_, err := parse(strings.NewReader(page), source)
		wantFailure(t, page[:min(len(page), 20)], err, words)
	}
	_, err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for line, err := strings.Repeat("#", 9999)+"\n", error(nil); err == nil; {
			_, err = io.WriteString(w, line)
		}
	}).Scrape(t.Context(), source)
	wantFailure(t, "endless", err, "over the limit of 8.0 MiB")
}

func TestAMeterGivesACountersRateAndAGaugesMean(t *testing.T) {
	var meter Meter
	var got []string
	take := func() {
		if load, problem := meter.Take(); load == nil {
			got = append(got, "?"+problem)
		} else {
			got = append(got, fmt.Sprint(*load))
		}
	}
	for i, count := range []float64{100, 120, -1, 200, 6} {
		var err error
		if count < 0 {
			err = errors.New("down")
		}
		meter.Add(Sample{Value: count, Counter: true}, err, time.Duration(2*i+1)*time.Second)
		take()
	}
	take()
	meter = Meter{}
	meter.Add(Sample{Value: 1}, nil, time.Second)
	meter.Add(Sample{Value: 4}, nil, 2*time.Second)
	take()
	if strings.Join(got, " ") != "? 10 ?down 20 3 3 2.5" {
		t.Errorf("the loads are %q", got)
	}
}
