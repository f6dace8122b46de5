package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/heporcloud/hepor/controller/engine"
	"github.com/heporcloud/hepor/controller/orchestrator"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
	"github.com/heporcloud/hepor/protocol/wire"
)

var extremeSeeds = flag.Int("extreme-seeds", 12, "how many seeds TestExtremeValuesStopNothingAndRoundTrip runs")

const (
	plainJob   = `{"command":["true"],"cores":2,"time_limit_s":3600,"estimate_s":60,"memory_bytes":0,"tasks":1}`
	movableJob = `{"command":["true"],"restartable":{"grace_s":1},"cores":1,"lease_s":0}`
	pipedJob   = `{"command":["cat"],"cores":0.5,"attach":{"stdin":true}}`
	arrayJob   = `{"command":["true"],"array":"0-3","after":"aftercorr:$JOB","begin":"1970-01-01T00:00:00Z"}`
	slurmJob   = `{"command":["true"],"slurm":{"ranks":4,"rank_cores":2,"most_hosts":4,"core_memory_bytes":1048576}}`
	exactJob   = `{"command":["true"],"cores":1,"flexibility":{"serial":0,"durations":[{"cores":64,"duration_s":60}]}}`
	quotedJob  = `{"command":["true"],"cores":2,"time_limit_s":3600,"estimate_s":60,` +
		`"flexibility":{"window_s":3600,"serial":0,"durations":[{"cores":2,"duration_s":60}]}}`
	gangJob = `{"command":["true"],"cores":2,"tasks":4,"gang":true,"time_limit_s":60,` +
		`"flexibility":{"deadline":"2100-01-01T00:00:00Z","serial":0.1}}`
	serviceJob = `{"command":["serve","$N"],"cores":0.5,` +
		`"service":{"min_replicas":1,"max_replicas":3,"target_utilisation":0.5,"capacity":{"test":1}}}`
	poweredHost = `[{"name":"$HOST","config":{"control":{"driver":"redfish","url":"https://$HOST.invalid"},"sleep":true,` +
		`"model":{"watts":[50,150],"off_watts":5,"boot":{"time_s":30,"watts":90},"shutdown":{"time_s":5,"watts":60}}}}]`
)

// examples are the legal bodies from which the mutations of a route start. A route that is not here starts from none.
var examples = map[string][]string{
	"POST /v1/jobs": {
		plainJob, movableJob, pipedJob, arrayJob, slurmJob, exactJob, quotedJob, gangJob, serviceJob,
	},
	"PUT /v1/jobs/{id}/stdin":    {`{"attempt":1,"offset":0,"data":"AA=="}`},
	"POST /v1/quotes":            {plainJob, exactJob, quotedJob, gangJob},
	"PUT /v1/services/{id}":      {serviceJob},
	"POST /v1/hosts":             {poweredHost},
	"PUT /v1/hosts/{name}/hold":  {`{"goal":"on","for_s":60}`, `{"goal":"off","for_s":60}`},
	"POST /v1/maintenance":       {`{"from":"2100-01-01T00:00:00Z","until":"2200-06-01T00:00:00Z"}`},
	"PUT /v1/tariff/{quantity}":  {`{"constant":0.3,"timetable":[{"when":"8-18","value":1}]}`},
	"POST /v1/users":             {`{"name":"ada","role":"user"}`},
	"PUT /v1/users/{name}":       {`{"role":"viewer"}`},
	"POST /v1/groups":            {`{"group":"lab","role":"user"}`},
	"POST /v1/tokens":            {`{"join":true,"lifetime_s":86400}`, `{"lifetime_s":60}`},
	"POST " + protocol.JoinPath:  {`{"secret":"$JOIN","host":"new","machine":"m","csr":"c"}`},
	"POST " + protocol.RenewPath: {`{"host":"h1","machine":"machine-h1","csr":"h1"}`},
	"POST " + sessionsPath:       {`{"code":"$LINK"}`},
	"POST /v1/tariff/{quantity}/series": {
		`{"points":[{"time":"2000-01-01T00:00:00Z","value":1},{"time":"2000-01-01T01:00:00Z","value":2}]}`,
	},
	"PUT /v1/settings": {
		string(must(json.Marshal(protocol.DefaultSettings()))),
		strings.ReplaceAll(string(must(json.Marshal(protocol.DefaultSettings()))), `"advise"`, `"act"`),
	},
}

// frequencies say how many times as often as others a route is called. These keep the cluster at work.
var frequencies = map[string]int{
	"POST /v1/jobs": 16, "POST /v1/quotes": 6, "POST /v1/contracts/{id}/accept": 3, "PUT /v1/settings": 4,
	"POST /v1/hosts": 4, "POST /v1/hosts/{name}/resume": 4, "PATCH /v1/jobs/{id}": 2, "DELETE /v1/power/freeze": 2,
}

// prerequisites name the route that makes what another one uses up, and is called just before it.
var prerequisites = map[string]string{
	"POST " + sessionsPath: "POST /v1/dashboard/links", "POST " + protocol.JoinPath: "POST /v1/tokens",
	"POST /v1/contracts/{id}/accept": "POST /v1/quotes", "DELETE /v1/users/{name}": "POST /v1/users",
	"DELETE /v1/tokens/{id}": "POST /v1/tokens", "DELETE /v1/maintenance/{id}": "POST /v1/maintenance",
}

// explorer sends one seed's requests. It mutates a body further once that has been accepted, so that edges add up.
type explorer struct {
	edges
	*auditedCluster
	server   *Server
	errors   bytes.Buffer
	token    string
	accepted map[string][]string
	// known holds what earlier answers gave, by the name that stands for it in a body.
	known map[string]string
}

func operations(s *Server) (reads, writes []*huma.Operation) {
	paths := s.router.api.OpenAPI().Paths
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item := paths[path]
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			switch {
			case operation == nil:
			case operation.Method == http.MethodGet:
				reads = append(reads, operation)
			default:
				writes = append(writes, operation)
			}
		}
	}
	return reads, writes
}

func patternOf(operation *huma.Operation) string { return operation.Method + " " + operation.Path }

func newExplorer(t *testing.T, seed int) *explorer {
	x := &explorer{auditedCluster: newAuditedCluster(t), accepted: map[string][]string{}, known: map[string]string{}}
	onlyErrors := slog.NewTextHandler(&x.errors, &slog.HandlerOptions{Level: slog.LevelError})
	x.server = New(Options{Core: x.auditedCluster, Log: slog.New(onlyErrors)})
	x.edges = edges{rand.New(rand.NewPCG(uint64(seed), 0)), x.server.router.api.OpenAPI().Components.Schemas}
	x.token = must(FirstToken(t.Context(), x.server.core))
	for _, host := range []protocol.HostName{"h1", "h2", "h3"} {
		x.join(host)
		x.send(http.MethodPost, "/v1/hosts", strings.ReplaceAll(poweredHost, "$HOST", string(host)))
	}
	return x
}

func (x *explorer) join(host protocol.HostName) {
	machine := protocol.MachineID("machine-" + host)
	x.off[host], x.agents[host] = false, &wire.Report{
		Version: wire.Version, Serial: wire.Serial{Life: 1}, Machine: machine, Boot: "boot-1",
		Facts: protocol.HostFacts{
			Arch: here, Model: "test", MHz: pick(x.Rand, []protocol.MHz{100, 2400, 2400, 6000}), Emulated: true,
			Capacity: protocol.Resources{
				CPU:    pick(x.Rand, []protocol.CPU{4, 4, 64}) * protocol.Core,
				Memory: pick(x.Rand, []protocol.Bytes{8 * protocol.GiB, 64 * protocol.TiB}),
			},
		},
	}
	identity := state.Identity{Key: "key of " + string(host), Machine: machine}
	x.run(engine.Request{Command: &state.Enrol{Host: host, Identity: identity}})
	x.run(x.report(host))
}

// send fails the test if the controller could not answer. A refusal of the request is no failure.
func (x *explorer) send(method, path, body string) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(x.t.Context(), time.Minute)
	defer cancel()
	request := httptest.NewRequestWithContext(ctx, method, path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+x.token)
	answer := httptest.NewRecorder()
	finished := false
	defer func() {
		if !finished {
			x.t.Logf("the request was %s %.200s %.3000s", method, path, body)
		}
	}()
	x.server.ServeHTTP(answer, request)
	isJSON := answer.Header().Get("Content-Type") == "application/json"
	if answer.Code >= http.StatusInternalServerError || x.errors.Len() > 0 || isJSON && !json.Valid(answer.Body.Bytes()) {
		x.t.Fatalf("got %d %.300s\n%s", answer.Code, answer.Body, strings.ReplaceAll(x.errors.String(), `\n`, "\n"))
	}
	finished = true
	return answer
}

// someJob prefers a live job that fits.
func (x *explorer) someJob(fits func(*state.Job) bool) string {
	jobs := slices.DeleteFunc(x.state.JobsInOrder(), func(job *state.Job) bool { return !fits(job) })
	if len(jobs) == 0 || x.IntN(8) == 0 {
		return fmt.Sprint(1 + x.IntN(int(x.state.LastJob)+1))
	}
	return pick(x.Rand, jobs).ID.String()
}

func (x *explorer) path(operation *huma.Operation) string {
	path, query := operation.Path, url.Values{}
	for _, parameter := range operation.Parameters {
		if parameter.In == "query" && x.IntN(3) == 0 {
			query.Set(parameter.Name, fmt.Sprint(x.mutate(parameter.Name, parameter.Schema, nil)))
		} else if parameter.In == "path" && x.IntN(16) == 0 {
			edge := cmp.Or(fmt.Sprint(x.mutate(parameter.Name, parameter.Schema, nil)), "0")
			path = strings.Replace(path, "{"+parameter.Name+"}", url.PathEscape(edge), 1)
		}
	}
	return strings.NewReplacer(
		"jobs/{id}/tasks/{task}/migrate", "jobs/"+x.someJob(func(j *state.Job) bool {
			return j.Live > 0 && j.Spec.Restartable != nil
		})+"/tasks/0/migrate",
		"jobs/{id}/stdin", "jobs/"+x.someJob(func(j *state.Job) bool { return j.Spec.Attach != nil })+"/stdin",
		"jobs/{id}", "jobs/"+x.someJob(func(*state.Job) bool { return true }),
		"services/{id}", "services/"+x.someJob(func(j *state.Job) bool { return j.Service != nil }),
		"contracts/{id}", fmt.Sprintf("contracts/%s-%d", x.known["$QUOTE"], 1+x.IntN(3)),
		"tokens/{id}", "tokens/"+cmp.Or(x.known["$TOKEN"], "none"),
		"maintenance/{id}", fmt.Sprint("maintenance/", x.state.LastWindow),
		"hosts/{name}", "hosts/"+x.someHost(), "users/{name}", "users/ada", "controllers/{name}", "controllers/c2",
		"{quantity}", pick(x.Rand, []string{"price", "carbon"}), "{task}", "0", "{attempt}", fmt.Sprint(x.state.LastAttempt),
	).Replace(path) + "?" + query.Encode()
}

func (x *explorer) someHost() string { return fmt.Sprint("h", 1+x.IntN(3)) }

// write reports whether the request was accepted.
func (x *explorer) write(operation *huma.Operation) bool {
	pattern, body := patternOf(operation), ""
	if operation.RequestBody != nil && operation.RequestBody.Content["application/json"] != nil {
		starts := examples[pattern]
		if len(x.accepted[pattern]) > 0 && x.IntN(3) > 0 {
			starts = x.accepted[pattern]
		}
		value := parseJSON(pick(x.Rand, append(slices.Clone(starts), "{}")[:max(len(starts), 1)]))
		for range x.IntN(4) {
			value = x.mutate("", operation.RequestBody.Content["application/json"].Schema, value)
		}
		body = string(must(json.Marshal(value)))
	}
	answer := x.send(operation.Method, x.path(operation), strings.NewReplacer(
		"$JOB", x.someJob(func(*state.Job) bool { return true }), "$HOST", x.someHost(), "$N", fmt.Sprint(x.index),
		"$JOIN", x.known["$JOIN"], "$LINK", x.known["$LINK"],
	).Replace(body))
	if answer.Code >= http.StatusMultipleChoices {
		return false
	}
	x.accepted[pattern] = append(x.accepted[pattern], body)
	var made struct{ ID, Token, Code string }
	_ = json.Unmarshal(answer.Body.Bytes(), &made) // most answers are of another shape
	switch pattern {
	case "POST /v1/quotes":
		x.known["$QUOTE"] = made.ID
	case "POST /v1/dashboard/links":
		x.known["$LINK"] = made.Code
	case "POST /v1/tokens":
		x.known["$TOKEN"] = made.ID
		if join := new(protocol.JoinToken); join.UnmarshalText([]byte(made.Token)) == nil {
			x.known["$JOIN"] = join.Secret
		}
	}
	return true
}

// hear has a host tell of its tasks, with figures that the bus would pass on.
func (x *explorer) hear() {
	host := protocol.HostName(x.someHost())
	report := x.agents[host]
	switch {
	case x.state.Host(host) == nil || x.state.Host(host).Identity == nil:
		x.join(host)
	case x.off[host]:
	case x.IntN(8) == 0:
		x.run(engine.Silent{Host: host})
	case len(report.Attempts) == 0:
		x.run(x.report(host))
	case x.IntN(3) == 0:
		id, cores := pick(x.Rand, report.Attempts).ID, pick(x.Rand, []protocol.CPU{0, protocol.Core, protocol.MaxCPU})
		load := pick(x.Rand, []float64{0, 5e-324, 1, 1e18})
		x.run(engine.Loaded{Host: host, Uses: []engine.Use{{Attempt: id, CPU: cores}}},
			engine.ReplicaLoad{Host: host, Loads: []orchestrator.ReplicaLoad{{Attempt: id, Load: load}}})
	default:
		times := []protocol.Duration{0, 1, protocol.Duration(15 * time.Second), protocol.MaxDuration}
		for i := range report.Attempts[:1+x.IntN(len(report.Attempts))] {
			report.Attempts[i].Energy.Total = pick(x.Rand, []protocol.Millijoules{0, 5000, math.MaxInt64})
			report.Attempts[i].Result = &protocol.Result{
				Outcome: protocol.Exited, ExitCode: x.IntN(8) / 7, Runtime: pick(x.Rand, times), CPUTime: pick(x.Rand, times),
				PeakMemory: pick(x.Rand, []protocol.Bytes{0, protocol.GiB, math.MaxInt64}),
			}
		}
		x.run(x.report(host))
	}
}

func (x *explorer) explore(covered map[string]bool) {
	reads, writes := operations(x.server)
	for _, operation := range slices.Clone(writes) {
		writes = append(writes, slices.Repeat([]*huma.Operation{operation}, max(frequencies[patternOf(operation)]-1, 0))...)
	}
	// Moves and services need running tasks, which the hosts may never have room for again.
	for _, job := range []string{movableJob, serviceJob, pipedJob} {
		x.send(http.MethodPost, jobsPath, job)
	}
	early := slices.DeleteFunc(slices.Clone(writes), func(operation *huma.Operation) bool {
		return !strings.Contains(operation.Path, "/tasks/") && !strings.Contains(operation.Path, "/services/")
	})
	for step := 1; step <= 400; step++ {
		operation := pick(x.Rand, writes)
		if step <= 2*len(early) {
			operation = early[step%len(early)]
		}
		before := func(other *huma.Operation) bool { return patternOf(other) == prerequisites[patternOf(operation)] }
		if at := slices.IndexFunc(writes, before); at >= 0 {
			x.write(writes[at])
		}
		if x.write(operation) {
			covered[patternOf(operation)] = true
		}
		if read := pick(x.Rand, reads); read.Path != "/v1/forecast" || x.IntN(8) == 0 { // which is slow
			x.send(read.Method, x.path(read), "")
		}
		if x.IntN(3) == 0 {
			x.hear()
		}
		if x.IntN(6) == 0 {
			x.pass(pick(x.Rand, []time.Duration{1, time.Second, time.Second, time.Minute, time.Hour, 30 * time.Hour}))
		}
		if step%100 == 0 {
			x.restore(x.send(http.MethodGet, "/v1/backup", "").Body)
		}
	}
}

func TestExtremeValuesStopNothingAndRoundTrip(t *testing.T) {
	t.Parallel()
	covered, ran := map[string]bool{}, 0
	for seed := range *extremeSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			ran++
			synctest.Test(t, func(t *testing.T) { newExplorer(t, seed).explore(covered) })
		})
	}
	_, writes := operations(New(Options{}))
	for _, operation := range writes {
		if pattern := patternOf(operation); !covered[pattern] && ran == *extremeSeeds && !t.Failed() {
			t.Errorf("%s accepted no request; give it an example, a prerequisite, or values in explorer.path", pattern)
		}
	}
}
