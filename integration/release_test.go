package integration

import (
	"archive/zip"
	"crypto/tls"
	"crypto/x509"
	endian "encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heporcloud/hepor/client"
	"github.com/heporcloud/hepor/controller/state"
	"github.com/heporcloud/hepor/protocol"
)

const (
	// releases holds what each release stored: a data folder, a backup, an agent's folder and their throw-away keys.
	releases = "testdata/releases"
	// answersFile is what that release's API said of them.
	answersFile = "answers.json"
	// unseenJob ended in storedBoot, while no controller was up.
	unseenJob, storedBoot = 4, "stored"
)

// question is a route. Fields, if set, are those of its answer that hold whenever the cluster is opened.
type question struct{ Path, Fields string }

const submitted = "id name owner submitted spec"

var questions = []question{
	{"jobs/1/explanation", submitted + " state started ended exit_code energy_joules attempts"},
	{"jobs/3/explanation", submitted + " state started ended exit_code energy_joules attempts"},
	{"jobs/2/receipt", ""}, {"jobs/3/tasks/0/output", "stdout stderr"},
	{"jobs/4/explanation", submitted}, {"jobs/5/explanation", submitted}, {"jobs/6/explanation", submitted + " service"},
	{"jobs/7/explanation", submitted + " contract.promised"}, {"jobs/8/explanation", submitted + " state held"},
	{"jobs/9/explanation", submitted + " state array"},
	{"events?kind=audit&before=12", ""}, {"services", "id name min_replicas max_replicas"},
	{"hosts/h1", "name config arch model cores memory_bytes"},
	{"users", "name role"}, {"settings", ""}, {"maintenance", ""},
	{"tariff", "currency price.constant price.timetable price.time_zone"},
}

// pick keeps some fields of an answer, or of each of its items. A dot leads into a field.
func pick(answer any, fields ...string) any {
	switch answer := answer.(type) {
	case []any:
		for i := range answer {
			answer[i] = pick(answer[i], fields...)
		}
	case map[string]any:
		inner := map[string][]string{}
		for _, field := range fields {
			name, rest, _ := strings.Cut(field, ".")
			inner[name] = append(inner[name], strings.Fields(rest)...)
		}
		for name, value := range answer {
			if rest, kept := inner[name]; kept || len(fields) == 0 {
				answer[name] = pick(value, rest...)
			} else {
				delete(answer, name)
			}
		}
	}
	return answer
}

type answered struct {
	Path   string `json:"path"`
	Answer any    `json:"answer"`
}

type record []answered

func (s *site) get(path string) (answer any) {
	s.Helper()
	config, err := client.Load(s.clientFile)
	must(s, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(config.CA))
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: protocol.ServerName}}
	defer transport.CloseIdleConnections()
	url := "https://" + config.Addresses[0] + "/v1/" + path
	request, err := http.NewRequestWithContext(s.Context(), http.MethodGet, url, nil)
	must(s, err)
	request.Header.Set("Authorization", "Bearer "+config.Token)
	response, err := transport.RoundTrip(request)
	must(s, err)
	defer response.Body.Close()
	must(s, json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK {
		s.Fatalf("%s: %v", path, answer)
	}
	return answer
}

// lacks names what of the JSON value old is missing from now, or differs there. Later releases may add fields.
func lacks(at string, old, now any) (missing []string) {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range old {
			missing = append(missing, lacks(at+"."+name, value, fields[name])...)
		}
	case []any:
		items, _ := now.([]any)
		items = slices.Concat(items, make([]any, len(old)))
		for i, value := range old {
			missing = append(missing, lacks(at+"."+strconv.Itoa(i), value, items[i])...)
		}
	default:
		if old != now {
			return []string{fmt.Sprintf("%s was %v, and is %v", at, old, now)}
		}
	}
	return missing
}

func (s *site) requireAll(at string, old, now any) {
	s.Helper()
	for _, missing := range lacks(at, old, now) {
		s.Error(missing)
	}
}

func decoded[T any](tb testing.TB, text []byte, err error) (value T) {
	tb.Helper()
	must(tb, err)
	must(tb, json.Unmarshal(text, &value))
	return value
}

// open starts the controller c1 and points the stored client file at it. It must answer as its release did.
func (s *site) open() *daemon {
	ctl := s.startController("c1")
	text, err := os.ReadFile(s.path("c1", "ready.json"))
	ready := decoded[protocol.Endpoints](s, text, err)
	config, err := client.Load(s.clientFile)
	config.Addresses = []string{ready.API}
	must(s, err)
	must(s, config.Save(s.clientFile))
	s.hepor("status")
	text, err = os.ReadFile(s.path(answersFile))
	for _, old := range decoded[record](s, text, err) {
		s.requireAll(old.Path, old.Answer, s.get(old.Path))
	}
	return ctl
}

func unpack(t *testing.T, file string) *site {
	t.Parallel()
	s := newSite(t)
	archive, err := zip.OpenReader(file)
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(s.dir, archive))
	must(t, os.Chmod(s.path("seal.key"), 0o600))
	must(t, os.Chmod(s.clientFile, 0o600))
	return s
}

func TestTheCheckOfAReleaseCanFail(t *testing.T) {
	value := func(text string) any { return decoded[any](t, []byte(text), nil) }
	missing := lacks("", value(`{"a": [1, 2], "b": {"c": "x"}, "d": 1}`), value(`{"a": [1], "b": {}, "d": 1, "e": 2}`))
	slices.Sort(missing)
	if !slices.Equal(missing, []string{".a.1 was 2, and is <nil>", ".b.c was x, and is <nil>"}) {
		t.Errorf("got %q", missing)
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	t.Parallel()
	files, _ := filepath.Glob(filepath.Join(releases, "*.zip"))
	if len(files) == 0 {
		t.Fatal("there is no release in", releases)
	}
	for _, file := range files {
		t.Run(filepath.Base(file)+"/folders", func(t *testing.T) {
			s := unpack(t, file)
			s.open()
			// Joining again renews the certificate and the addresses, and keeps the key and the memory.
			s.startAgent(storedBoot)
			s.hepor("wait", strconv.Itoa(unseenJob))
			job := ask[protocol.Explanation](s.terminal, "explain", strconv.Itoa(unseenJob))
			if said := s.hepor("logs", job.ID.String()); len(job.Attempts) != 1 || !strings.HasSuffix(said, "last words") {
				t.Errorf("the job that only the agent saw end printed %q in %+v", said, job.Attempts)
			}
		})
		t.Run(filepath.Base(file)+"/backup", func(t *testing.T) {
			s := unpack(t, file)
			s.requireWholeState()
			must(t, os.Rename(s.path("c1"), s.path("old")))
			s.hepor("restore", s.path("backup"), "--config", s.configure("c1"))
			must(t, os.Rename(s.path("old", "output"), s.path("c1", "output"))) // which no backup holds
			s.open()
		})
	}
}

// requireWholeState checks what no route shows, such as all that was learnt: loading the backup's state loses nothing.
func (s *site) requireWholeState() {
	const sizeAt, stateAt = 20, 36
	backup, err := os.ReadFile(s.path("backup"))
	must(s, err)
	stored := backup[stateAt:][:endian.BigEndian.Uint64(backup[sizeAt:])]
	loaded, err := state.FromSnapshot(stored)
	must(s, err)
	again, err := loaded.Snapshot()
	type snapshot struct{ Content any }
	s.requireAll("state", decoded[snapshot](s, stored, nil).Content, decoded[snapshot](s, again, err).Content)
}
